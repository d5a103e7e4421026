package library

import (
	"sync"

	"golang.org/x/oauth2"
)

// An OAuth2Map is how a service keeps a token for each tenant with x/oauth2.
type OAuth2Map struct {
	fetch   func(tenant int) (*oauth2.Token, error)
	mu      sync.RWMutex
	sources map[int]oauth2.TokenSource
}

// NewOAuth2Map returns a map whose sources call fetch.
func NewOAuth2Map(fetch func(tenant int) (*oauth2.Token, error)) *OAuth2Map {
	return &OAuth2Map{fetch: fetch, sources: map[int]oauth2.TokenSource{}}
}

// Get returns the tenant's source, which is made at first use.
func (m *OAuth2Map) Get(tenant int) oauth2.TokenSource {
	m.mu.RLock()
	source := m.sources[tenant]
	m.mu.RUnlock()
	if source != nil {
		return source
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sources[tenant] == nil {
		m.sources[tenant] = oauth2.ReuseTokenSource(nil, tenantSource{m, tenant})
	}
	return m.sources[tenant]
}

type tenantSource struct {
	m      *OAuth2Map
	tenant int
}

func (s tenantSource) Token() (*oauth2.Token, error) { return s.m.fetch(s.tenant) }
