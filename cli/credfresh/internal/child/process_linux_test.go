package child

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzAProcessMayHaveAnyName(f *testing.F) {
	f.Add("tofu")
	f.Add("a) Z 1 (b\n")
	f.Fuzz(func(t *testing.T, name string) {
		parseStat(7, name) // it must not panic on a line that was cut short
		const rest = ") S 5 6 6 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 1 0 4242 5 2 9 1 1 1 0 0 0 0 6 0 0 0 0 17\n"
		assert.Equal(t, &process{processID: processID{7, 4242}, parent: 5, group: 6, name: name, ignored: 6}, parseStat(7, "7 ("+name+rest))
	})
}
