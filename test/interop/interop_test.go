package interop_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

// A spy notes a test's errors instead of failing it.
type spy struct {
	testing.TB
	errors chan string
}

func (s spy) Errorf(format string, args ...any) { s.errors <- fmt.Sprintf(format, args...) }

func TestARequestThatReachesTheProxyFailsTheTest(t *testing.T) {
	test := spy{t, make(chan string, 1)}
	for _, entry := range interop.Env(test) {
		if proxy, ok := strings.CutPrefix(entry, "HTTPS_PROXY="); ok {
			resp, err := http.Get(proxy)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			assert.Equal(t, http.StatusForbidden, resp.StatusCode)
		}
	}
	require.Len(t, test.errors, 1)
	assert.Contains(t, <-test.errors, "beyond loopback")
}
