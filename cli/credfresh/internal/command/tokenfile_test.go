package command

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestTheTokenFileIsFreshUntilTheLoginEndsAndThenSaysWhy(t *testing.T) {
	for _, grace := range []time.Duration{0, 5 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			issuer, path := tokentest.NewIssuer(tokentest.Script{}), filepath.Join(t.TempDir(), "token")
			renewer := tokensource.New(issuer, quiet, tokensource.WithGrace(grace))
			defer renewer.Close()
			file, err := startTokenFile(t.Context(), path, renewer)
			require.NoError(t, err)

			for range 10 {
				time.Sleep(31 * time.Minute)
				token, err := os.ReadFile(path)
				require.NoError(t, err)
				assert.NoError(t, tokentest.NewAPI(issuer).Call(t.Context(), tokensource.Token[string]{Value: string(token)}))
			}
			issuer.LogOut()
			time.Sleep(time.Hour)
			assert.True(t, tokensource.NeedsLogin(file.stop()), "with a grace of %v", grace)
			assert.NoError(t, file.close())
			assert.NoFileExists(t, path)
		})
	}
}
