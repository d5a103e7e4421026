package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

const jobSeconds = 12

// job stands for a program that you cannot change. It uses the AWS SDK as it
// comes, and reads its API token once.
func job(ctx context.Context) error {
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return err
	}
	aws := sts.NewFromConfig(cfg)
	report, err := http.NewRequestWithContext(ctx, http.MethodGet, os.Getenv("API_URL")+"/report", nil)
	if err != nil {
		return err
	}
	report.Header.Set("Authorization", "Bearer "+os.Getenv("API_TOKEN"))

	for second := range jobSeconds {
		identity, err := aws.GetCallerIdentity(ctx, nil)
		if err != nil {
			return err
		}
		resp, err := http.DefaultClient.Do(report)
		if err != nil {
			return err
		}
		_ = resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("the API answered %s", resp.Status)
		}
		fmt.Printf("second %2d: AWS knows me in account %s, and the API says %s\n", second, *identity.Account, resp.Status)
		time.Sleep(time.Second)
	}
	return nil
}
