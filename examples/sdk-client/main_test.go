package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/examples/sdk-client/ledger"
	"github.com/credfresh/credfresh/tokensource"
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

func TestAnOutageIsNotALogout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		demo, down := &service{lifetime: time.Hour, invoices: 1}, atomic.Bool{}
		config := ledger.Config{URL: "https://ledger.invalid", LoginDir: t.TempDir()}
		config.Transport = inMemory{http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if down.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			} else {
				demo.ServeHTTP(w, req)
			}
		})}
		require.NoError(t, ledger.LogIn(t.Context(), config, demo.logIn()))
		client := ledger.New(config)
		defer client.Close()
		list := func() (err error) {
			for _, err = range client.Invoices(t.Context()) {
				break
			}
			return err
		}
		require.NoError(t, list())

		down.Store(true)
		time.Sleep(2 * time.Hour)
		err := list()
		require.ErrorIs(t, err, tokensource.ErrExpiredToken)
		assert.False(t, ledger.LoggedOut(err))
	})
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
