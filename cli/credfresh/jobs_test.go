//go:build unix

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// awsJob is a program on the plain AWS SDK. It calls STS until it has used as
// many different keys as its argument says. If it is interrupted, it makes one
// last call, as Terraform does to save its state.
func awsJob() {
	want, _ := strconv.Atoi(os.Args[1])
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, os.Interrupt)
	for used := map[string]bool{}; len(used) < want; time.Sleep(50 * time.Millisecond) {
		stopping := len(interrupts) > 0
		key, region, err := callSTS(context.Background())
		if err != nil {
			log.Fatal("aws-job: ", err)
		}
		if stopping {
			fmt.Println("saved after", len(interrupts), "interrupt")
			return
		}
		if !used[key] {
			used[key] = true
			fmt.Println("used", key, "in", region)
		}
	}
}

func callSTS(ctx context.Context) (key, region string, err error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRetryMaxAttempts(1))
	if err != nil {
		return "", "", err
	}
	keys, err := cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return "", "", err
	}
	_, err = sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil)
	if os.Getenv("RETRY_IN_SILENCE") != "" { // as the aws provider does
		err = nil
	}
	return keys.AccessKeyID, cfg.Region, err
}

// azureJob is a program on plain azidentity that gets a token for each scope
// among its arguments.
func azureJob() {
	if os.Getenv("IDENTITY_ENDPOINT") == "" || os.Getenv("IDENTITY_HEADER") == "" {
		log.Fatal("azure-job: with no endpoint, azidentity would leave loopback")
	}
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		log.Fatal("azure-job: ", err)
	}
	for _, scope := range os.Args[1:] {
		if _, err := credential.GetToken(context.Background(), policy.TokenRequestOptions{Scopes: []string{scope}}); err != nil {
			log.Fatal("azure-job: ", err)
		}
		fmt.Println("got", scope)
	}
}
