package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/examples/sdk-client/ledger"
)

func TestTheDemoRuns(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out))
	assert.Regexp(t, `invoice 5, after refresh [2-9]`, out.String())
	assert.Regexp(t, `logged out: .*invalid_grant; run "ledger login"`, out.String())
}

type inMemory struct{ http.Handler }

func (m inMemory) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	m.ServeHTTP(w, req)
	return w.Result(), nil
}

func TestTwoClientsListForTwelveHoursOnOneLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		demo := &service{lifetime: time.Hour, invoices: 720}
		config := ledger.Config{URL: "https://ledger.invalid", LoginDir: t.TempDir(), Transport: inMemory{demo}}
		require.NoError(t, ledger.LogIn(t.Context(), config, demo.logIn()))

		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() {
				client := ledger.New(config)
				defer client.Close()
				last := 0
				for invoice, err := range client.Invoices(t.Context()) {
					assert.NoError(t, err)
					last = invoice.Number
					time.Sleep(time.Minute)
				}
				assert.Equal(t, 720, last)
			})
		}
		wg.Wait()
		assert.InDelta(t, 18, demo.refreshCount(), 1, "one every 40 minutes, for both")
	})
}
