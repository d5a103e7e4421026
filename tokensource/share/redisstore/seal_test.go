package redisstore

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func FuzzOnlyWhatWasSealedOpens(f *testing.F) {
	s, err := newSealer(make([]byte, secretSize))
	require.NoError(f, err)
	for _, seed := range [][]byte{[]byte(magic), []byte(magic + "\x02"), s.header, s.seal("another key", []byte("value"))} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) == 0 {
			return
		}
		if opened, err := s.open("key", data); err == nil {
			assert.Equal(t, damaged, string(opened))
		}
		opened, err := s.open("key", s.seal("key", data))
		require.NoError(t, err)
		assert.Equal(t, data, opened)
	})
}
