package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

// This file only stages the demonstration. None of it belongs in a real poller.

const (
	demoLifetime  = 4 * time.Second
	demoOperation = 12 * time.Second
	demoInterval  = 200 * time.Millisecond

	// The outage spans the renewal due at 6 seconds, and ends before the token
	// of that time does.
	demoOutageStart  = 5 * time.Second
	demoOutageLength = 1900 * time.Millisecond
)

func newDemoCloud() *fakecloud.Cloud {
	return fakecloud.New(fakecloud.Options{Lifetime: demoLifetime, OperationTime: demoOperation})
}

// demonstrate plays the story on loopback.
func demonstrate(ctx context.Context, out io.Writer) error {
	cloud := newDemoCloud()
	server := cloud.Listen()
	defer server.Close()
	return play(ctx, out, cloud, server.URL, http.DefaultTransport)
}

// play returns an error unless the story goes as it should.
func play(ctx context.Context, out io.Writer, cloud *fakecloud.Cloud, origin string, network http.RoundTripper) error {
	fmt.Fprintf(out, "A fake cloud gives tokens that last %s, and takes %s over an operation.\n\n", demoLifetime, demoOperation)
	source := oauth.RefreshToken(oauth.Config{
		TokenURL:   origin + "/" + fakecloud.TenantID + "/oauth2/v2.0/token",
		ClientID:   fakecloud.ClientID,
		Hint:       "log in to the fake cloud again",
		HTTPClient: &http.Client{Transport: network},
	}, cloud.Issuer.RefreshToken())
	line := newTimeline(out)
	renewer := tokensource.New(source, append(line.options(), tokensource.WithName("demo login"))...)
	defer renewer.Close()
	client := &http.Client{Transport: &tokensource.Transport{Renewer: renewer, Base: network}}

	outage := time.AfterFunc(demoOutageStart, func() {
		line.note("cloud", fmt.Sprintf("the issuer goes down for %s", demoOutageLength))
		cloud.Issuer.Outage(demoOutageLength)
	})
	defer outage.Stop()
	err := poll(ctx, client, origin+cloud.ARM.StartOperation(), demoInterval, line.polled)
	line.ended(err)
	if err != nil {
		return fmt.Errorf("the first operation should have succeeded, but: %v", err) //nolint:errorlint // not the exit code of an ended login
	}
	if line.tally().failedFetches == 0 {
		return errors.New("no renewal met the outage")
	}

	fmt.Fprintln(out)
	line.note("cloud", "the login is revoked, and a second operation begins")
	cloud.Issuer.Fail(fakecloud.Failure{
		Status: http.StatusBadRequest, Error: "invalid_grant",
		AADSTS: 50173, Description: "The provided grant has expired due to it being revoked.",
	})
	err = poll(ctx, client, origin+cloud.ARM.StartOperation(), demoInterval, line.polled)
	line.ended(err)
	var expired *tokensource.ExpiredTokenError
	if !errors.As(err, &expired) {
		return errors.Join(errors.New("the second operation should have ended in an ExpiredTokenError"), err)
	}
	fmt.Fprintf(out, "\n  Source: %s\n  Expiry: %s\n  Err:    %s\n  Hint:   %s\n",
		expired.Source, expired.Expiry.Format(time.TimeOnly), brief(expired.Err), expired.Hint)

	if failed, refused := line.tally().failedPolls, cloud.ARM.Refusals(); failed+refused > 0 {
		return fmt.Errorf("%d polls failed and the cloud refused %d requests", failed, refused)
	}
	fmt.Fprintf(out, "\nThe cloud got %d requests and refused none.\n", cloud.ARM.Requests())
	return nil
}
