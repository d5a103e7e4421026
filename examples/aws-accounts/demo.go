package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

// demonstrate polls for two lifetimes of the keys, and draws when roles were assumed.
func demonstrate(ctx context.Context, accounts int, out io.Writer) error {
	const life, seconds = 6 * time.Second, 12
	cloud := fakeaws.New()
	cloud.SetLifetime(life)
	var roles []string
	for i := range accounts {
		roles = append(roles, fmt.Sprintf("arn:aws:iam::%012d:role/poller", i))
	}
	fmt.Fprintf(out, "polling %d accounts of a fake cloud for %d seconds, with keys that last %v\n", accounts, seconds, life)

	began, polls, failed := time.Now(), 0, 0
	ctx, cancel := context.WithTimeout(ctx, seconds*time.Second)
	defer cancel()
	err := newFleet(cloud, 0).poll(ctx, roles, func(_ string, err error) {
		if polls++; err != nil {
			failed++
		}
	})

	var assumed [seconds]int
	for _, request := range cloud.Requests("AssumeRole") {
		assumed[min(int(request.Time.Sub(began).Seconds()), seconds-1)]++
	}
	for second, n := range assumed {
		fmt.Fprintf(out, "second %2d: %4d roles assumed %s\n", second+1, n, strings.Repeat("#", n/25))
	}
	fmt.Fprintf(out, "%d polls, %d failed\n", polls, failed)
	return err
}

// newFleet returns a fleet on the fake cloud whose parent's keys last for life, or for good if that is zero.
func newFleet(cloud *fakeaws.Cloud, life time.Duration) fleet {
	parent := tokensource.New(aws.FromProvider(credentials.StaticCredentialsProvider{Value: cloud.Issue(life)}))
	return fleet{cfg: cloud.Config(), parent: parent, interval: 3 * time.Second, jitter: time.Second}
}
