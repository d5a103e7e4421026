package peek_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/peek"
)

func TestBodyReadsOnlyTheStartAndLeavesTheWhole(t *testing.T) {
	for _, size := range []int{0, 10, peek.Limit, 100 * peek.Limit} {
		text := strings.Repeat("x", size)
		source := strings.NewReader(text)
		resp := &http.Response{Body: io.NopCloser(source)}
		assert.Len(t, peek.Body(resp), min(size, peek.Limit))
		assert.Equal(t, max(size-peek.Limit, 0), source.Len())

		whole, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		assert.Len(t, whole, size)
	}
}

func TestBodyHandsOnAReadError(t *testing.T) {
	resp := &http.Response{Body: io.NopCloser(iotest.TimeoutReader(strings.NewReader("part")))}
	assert.Equal(t, "part", string(peek.Body(resp)))
	got, err := io.ReadAll(resp.Body)
	assert.Equal(t, "part", string(got))
	assert.ErrorIs(t, err, iotest.ErrTimeout)
}
