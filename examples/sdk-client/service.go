package main

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A service stands in for the ledger and its issuer. Each refresh token works
// once, and each page holds one invoice.
type service struct {
	lifetime time.Duration
	invoices int

	mu           sync.Mutex
	refreshToken string               // empty once the login is revoked
	expiries     map[string]time.Time // of access tokens
	refreshes    int
}

func (s *service) logIn() (refreshToken string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refreshToken, s.expiries = rand.Text(), map[string]time.Time{}
	return s.refreshToken
}

func (s *service) revoke() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refreshToken, s.expiries = "", nil
}

func (s *service) refreshCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refreshes
}

func (s *service) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	if req.URL.Path == "/token" {
		s.refresh(w, req)
	} else {
		s.list(w, req)
	}
}

func (s *service) refresh(w http.ResponseWriter, req *http.Request) {
	if s.refreshToken == "" || req.FormValue("refresh_token") != s.refreshToken {
		http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		return
	}
	accessToken := rand.Text()
	s.refreshToken, s.expiries[accessToken] = rand.Text(), time.Now().Add(s.lifetime)
	s.refreshes++
	fmt.Fprintf(w, `{"access_token":%q,"refresh_token":%q,"expires_in":%.0f}`, accessToken, s.refreshToken, s.lifetime.Seconds())
}

func (s *service) list(w http.ResponseWriter, req *http.Request) {
	if !time.Now().Before(s.expiries[strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")]) {
		http.Error(w, `{"error":"the token has expired"}`, http.StatusUnauthorized)
		return
	}
	done, _ := strconv.Atoi(req.FormValue("cursor")) // no cursor is the start
	number, next := done+1, ""
	if number < s.invoices {
		next = strconv.Itoa(number)
	}
	fmt.Fprintf(w, `{"invoices":[{"number":%d,"cents":%d}],"next":%q}`, number, 1250*number, next)
}
