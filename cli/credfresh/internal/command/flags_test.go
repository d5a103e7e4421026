package command

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzADurationReadsBackAsItIsShown(f *testing.F) {
	for _, seed := range []string{"90s", " 1 H 30 m", "10m", "1h0m10s", "-1s", "30"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		var first, again duration
		if first.Set(typed) == nil {
			require.NoError(t, again.Set(first.String()))
			assert.Equal(t, time.Duration(first).Round(time.Second), time.Duration(again))
		}
	})
}
