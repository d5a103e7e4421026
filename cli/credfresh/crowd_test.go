//go:build unix

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
)

// crowdJob has 200 clients, with no cache, ask the endpoint again and again
// until each has seen as many different keys as its argument says. It prints
// how many keys they saw between them.
func crowdJob() {
	want, _ := strconv.Atoi(os.Args[1])
	var clients sync.WaitGroup
	var mu sync.Mutex
	all := map[string]bool{}
	for range 200 {
		client := endpointcreds.New(os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI"), func(o *endpointcreds.Options) {
			o.AuthorizationToken = os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN")
		})
		clients.Go(func() {
			for seen := map[string]bool{}; len(seen) < want; time.Sleep(250 * time.Millisecond) {
				keys, err := client.Retrieve(context.Background())
				if err != nil {
					log.Fatal("crowd-job: ", err)
				}
				mu.Lock()
				seen[keys.AccessKeyID], all[keys.AccessKeyID] = true, true
				mu.Unlock()
			}
		})
	}
	clients.Wait()
	fmt.Println(len(all))
}
