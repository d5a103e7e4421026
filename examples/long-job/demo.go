package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
)

// This file only stages the demonstration.

const lifetime = 4 * time.Second

//go:embed credfresh.toml
var configuration string

// demonstrate runs the job under command, with fake clouds and a home of its own.
func demonstrate(ctx context.Context, command string) error {
	home, err := os.MkdirTemp("", "long-job")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if command == "" {
		fmt.Println("Building the command.")
		command = filepath.Join(home, "credfresh"+filepath.Ext(self))
		if err := run(exec.CommandContext(ctx, "go", "build", "-o", command, "github.com/credfresh/credfresh/cli/credfresh")); err != nil {
			return fmt.Errorf("building the command, which needs a checkout (or give -credfresh): %w", err)
		}
	}

	aws := fakeaws.New()
	aws.SetLifetime(lifetime)
	awsServer := aws.Listen()
	defer awsServer.Close()
	api := fakecloud.New(fakecloud.Options{Lifetime: lifetime})
	api.Handle("/report", api.ARM.Protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	apiServer := api.Listen()
	defer apiServer.Close()

	file := filepath.Join(home, "credfresh.toml")
	onLoopback := strings.NewReplacer(
		"https://cloud.example.com/token", apiServer.URL+"/"+fakecloud.TenantID+"/oauth2/v2.0/token",
		"https://cloud.example.com", apiServer.URL,
		`"reports"`, `"`+fakecloud.ClientID+`"`,
	)
	if err := errors.Join(
		os.WriteFile(file, []byte(onLoopback.Replace(configuration)), 0o600),
		os.WriteFile(filepath.Join(home, "oidc-token"), []byte(api.Issuer.Assertion(time.Hour)), 0o600),
	); err != nil {
		return err
	}

	fmt.Printf("Both of these credentials last %v, on fake clouds. The job takes %d seconds.\n\n%s\n", lifetime, jobSeconds, configuration)
	fmt.Print("$ credfresh exec --config credfresh.toml deploy api -- job\n")
	credfresh := exec.CommandContext(ctx, command, "exec", "--config", file, "deploy", "api", "--", self, "-job")
	credfresh.Env = []string{ // none of your own settings
		"HOME=" + home, "USERPROFILE=" + home, "LocalAppData=" + home, "AppData=" + home, "TMP=" + home, "SystemRoot=" + os.Getenv("SystemRoot"),
		"AWS_ENDPOINT_URL=" + awsServer.URL, "AWS_REGION=eu-west-1", "AWS_EC2_METADATA_DISABLED=true",
		"API_SECRET=" + fakecloud.ClientSecret,
	}
	if err := run(credfresh); err != nil {
		return err
	}
	fmt.Printf("\nNo request failed. credfresh fetched %d sets of AWS keys and %d API tokens.\n",
		len(aws.Requests("AssumeRoleWithWebIdentity")), len(api.Issuer.Requests()))
	return nil
}

func run(cmd *exec.Cmd) error {
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
