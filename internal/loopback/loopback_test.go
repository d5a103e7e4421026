package loopback_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/loopback"
)

func TestOnlyThisMachineIsLoopback(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost":              true,
		"LocalHost:8080":         true,
		"127.0.0.1":              true,
		"127.8.9.10:80":          true,
		"[::1]:443":              true,
		"":                       false,
		"0.0.0.0":                false,
		"192.0.2.1":              false,
		"localhost.example.test": false,
		"127.0.0.1.example.test": false,
	} {
		assert.Equal(t, want, loopback.Is(&url.URL{Host: host}), host)
	}
}
