package tokensource

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var scriptStart = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// checkScripts replays each script in dir. A line of a script is a time and an
// input, and the indented lines under it are what the player must then say.
func checkScripts(t *testing.T, dir string, newPlayer func(*scriptRun) func(now time.Time, input string)) {
	paths, err := filepath.Glob(dir + "/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			want, s := strings.ReplaceAll(string(text), "\r\n", "\n"), &scriptRun{t: t}
			play := newPlayer(s)
			for line := range strings.Lines(want) {
				if strings.HasPrefix(line, "\t") {
					continue
				}
				s.out.WriteString(line)
				if at, input, _ := strings.Cut(strings.TrimSpace(line), " "); at != "" && at != "#" {
					play(scriptStart.Add(s.duration(at)), strings.TrimSpace(input))
				}
			}
			assert.Equal(t, want, s.out.String())
		})
	}
}

// A scriptRun collects a script as it really goes.
type scriptRun struct {
	t   *testing.T
	out strings.Builder
}

func (s *scriptRun) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	require.NoError(s.t, err)
	return d
}

func (s *scriptRun) say(words ...string) { s.out.WriteString("\t" + strings.Join(words, " ") + "\n") }
