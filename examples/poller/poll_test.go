package main

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/fakecloud"
)

type answer struct {
	status int
	body   string
}

// scripted gives the answers in turn, and then repeats the last.
func scripted(answers ...answer) *http.Client {
	cloud := fakecloud.New(fakecloud.Options{})
	cloud.Handle("/operation", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(answers[0].status)
		_, _ = w.Write([]byte(answers[0].body))
		answers = answers[min(1, len(answers)-1):]
	}))
	return &http.Client{Transport: cloud}
}

func TestPollEndsAsTheServerSays(t *testing.T) {
	running, done := answer{200, `{"status":"Running"}`}, answer{200, `{"status":"succeeded"}`}
	for name, tc := range map[string]struct {
		answers []answer
		pauses  time.Duration
		err     string
	}{
		"success":         {[]answer{running, {503, ""}, {429, ""}, done}, 3, ""},
		"failure":         {[]answer{running, {200, `{"status":"Failed"}`}}, 1, "ended as Failed"},
		"lasting trouble": {[]answer{{503, ""}, running, {503, ""}}, 1 + maxFailures, "503"},
		"wrong address":   {[]answer{{404, ""}}, 0, "404"},
		"no operation":    {[]answer{{200, "<html>eyJmarker"}}, 0, `with a "status"`},
		"oversized":       {[]answer{{200, strings.Repeat(" ", 1<<20) + done.body}}, 0, "1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				err := poll(t.Context(), scripted(tc.answers...), fakecloud.MemoryURL+"/operation", time.Second, func(error) {})
				assert.Equal(t, tc.pauses*time.Second, time.Since(start))
				if tc.err == "" {
					assert.NoError(t, err)
				} else if assert.ErrorContains(t, err, tc.err) {
					assert.NotContains(t, err.Error(), "eyJmarker")
				}
			})
		})
	}
}

func TestPollEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := poll(ctx, scripted(answer{200, `{"status":"Running"}`}), fakecloud.MemoryURL+"/operation", time.Hour, func(error) {})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}
