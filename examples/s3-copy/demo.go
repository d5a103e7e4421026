package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

// demonstrate copies for 10 seconds on keys that last 3.
func demonstrate(ctx context.Context, out io.Writer) error {
	const parts, partSize, life = 8, 64 << 10, 3 * time.Second
	cloud, data := fakeaws.New(), make([]byte, parts*partSize)
	_, _ = rand.Read(data) // never fails
	cloud.PutObject("from", "archive", data)

	login := awssdk.CredentialsProviderFunc(func(context.Context) (awssdk.Credentials, error) {
		return cloud.Issue(life), nil
	})
	renewer := tokensource.New(aws.FromProvider(login))
	defer renewer.Close()
	cfg := cloud.Config()
	cfg.HTTPClient = slowLink{cloud}
	aws.Configure(&cfg, renewer)

	fmt.Fprintf(out, "copying on a fake cloud, with keys that last %v\n", life)
	if err := (copier{s3.NewFromConfig(cfg), partSize, out}).copy(ctx, object{"from", "archive"}, object{"to", "archive"}); err != nil {
		return err
	}
	if !bytes.Equal(data, cloud.Object("to", "archive")) {
		return errors.New("the copy differs from the original")
	}
	keys, refused := map[string]bool{}, 0
	for _, request := range cloud.Requests("") {
		keys[request.AccessKeyID] = true
		if request.Code != "" {
			refused++
		}
	}
	fmt.Fprintf(out, "the copy is whole: it took %d sets of keys, and %d requests were refused\n", len(keys), refused)
	return nil
}

// A slowLink takes half a second to bring each reply.
type slowLink struct{ *fakeaws.Cloud }

func (l slowLink) Do(req *http.Request) (*http.Response, error) {
	defer time.Sleep(time.Second / 2)
	return l.Cloud.Do(req)
}
