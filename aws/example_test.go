package aws_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oidc"
)

func ExampleLoadConfig() {
	ctx := context.Background()
	cfg, err := aws.LoadConfig(ctx, config.WithRegion("eu-west-1"))
	if err != nil {
		log.Fatal(err)
	}
	client := sts.NewFromConfig(cfg)

	_, err = client.GetCallerIdentity(ctx, nil)
	var expired *tokensource.ExpiredTokenError
	if errors.As(err, &expired) {
		log.Fatal(expired)
	}
}

// With a grace, a job waits for a person to log in again rather than fail.
func ExampleDefault() {
	ctx := context.Background()
	profile := config.WithSharedConfigProfile("dev")
	cfg, err := aws.LoadConfig(ctx, profile)
	if err != nil {
		log.Fatal(err)
	}
	renewer := tokensource.New(aws.Default(profile), tokensource.WithGrace(15*time.Minute))
	aws.Configure(&cfg, renewer)

	identity, err := aws.CallerIdentity(ctx, cfg)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("running as", identity.ARN)
}

func ExampleConfigure() {
	cloud := fakeaws.New()
	cfg := cloud.Config()
	provider := awssdk.CredentialsProviderFunc(func(context.Context) (awssdk.Credentials, error) {
		fmt.Println("fetching keys")
		return cloud.Issue(time.Hour), nil
	})
	aws.Configure(&cfg, tokensource.New(aws.FromProvider(provider)))

	client := sts.NewFromConfig(cfg)
	for range 2 {
		_, err := client.GetCallerIdentity(context.Background(), nil)
		fmt.Println("error:", err)
		cloud.Expire() // long before the hour is up
	}
	// Output:
	// fetching keys
	// error: <nil>
	// fetching keys
	// error: <nil>
}

func ExampleFromLoader() {
	cloud := fakeaws.New()
	load := func(context.Context) (awssdk.Config, error) { // the program's own way to a configuration
		fmt.Println("loading")
		cfg := cloud.Config()
		cfg.Credentials = fixed(cloud.Issue(time.Hour))
		return cfg, nil
	}
	cfg := cloud.Config()
	aws.Configure(&cfg, tokensource.New(aws.FromLoader(load)))

	for range 2 {
		_, err := aws.CallerIdentity(context.Background(), cfg)
		fmt.Println("error:", err)
		cloud.Expire()
	}
	// Output:
	// loading
	// error: <nil>
	// loading
	// error: <nil>
}

func ExampleAssumeRole() {
	cloud := fakeaws.New()
	cfg := cloud.Config()
	parent := tokensource.New(aws.FromProvider(fixed(cloud.Issue(0))))

	role := aws.AssumeRole(cfg, parent, "arn:aws:iam::444455556666:role/audit")
	account := cfg.Copy()
	aws.Configure(&account, tokensource.New(role, tokensource.WithJitter(10*time.Minute)))

	identity, err := aws.CallerIdentity(context.Background(), account)
	fmt.Println(identity.AccountID, err)
	// Output: 444455556666 <nil>
}

func ExampleCallerIdentity() {
	cloud := fakeaws.New()
	cfg := cloud.Config()
	stale := cloud.Issue(-time.Minute)
	stale.CanExpire = false // as in a file with no expiry
	aws.Configure(&cfg, tokensource.New(aws.FromProvider(fixed(stale))))

	_, err := aws.CallerIdentity(context.Background(), cfg)
	fmt.Println(errors.Is(err, tokensource.ErrExpiredToken), len(cloud.Requests("")), "request")
	// Output: true 1 request
}

func ExampleWebIdentity() {
	cfg := awssdk.Config{Region: "eu-west-1"}
	role := aws.WebIdentity(cfg, "arn:aws:iam::123456789012:role/deploy", oidc.GitHubActions("sts.amazonaws.com"))
	aws.Configure(&cfg, tokensource.New(role))
}

func ExampleTransport() {
	client := &http.Client{Transport: &aws.Transport{
		Renewer: tokensource.New(aws.Default()),
		Service: "es",
		Region:  "eu-west-1",
	}}

	_ = client // for OpenSearch's client, or for requests of your own
}
