//go:build unix

package gcloudconfig_test

import (
	"os"
	"os/user"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/gcloudconfig"
	"github.com/credfresh/credfresh/cli/credfresh/internal/workspace"
)

const (
	logins = "credentials.db"
	legacy = "legacy_credentials/ann/adc.json"
	adc    = "application_default_credentials.json"
	marker = "the-run's-endpoint"
)

type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) write(t *testing.T, name, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	require.NoError(t, os.WriteFile(f.path(name), []byte(content), 0o600))
}

func (f folder) read(t *testing.T, name string) string {
	content, err := os.ReadFile(f.path(name))
	require.NoError(t, err)
	return string(content)
}

// during calls job with the stand-in for own, and then ends the run.
func during(t *testing.T, own folder, job func(private folder)) {
	env, files := childenv.Env{"CLOUDSDK_CONFIG=" + string(own)}, &workspace.Workspace{}
	finish, err := gcloudconfig.UseStandIn(&env, files, marker)
	require.NoError(t, err)
	job(folder(gcloudconfig.Dir(env)))
	finish()
	require.NoError(t, files.Clear())
}

func TestWhatBecomesOfTheLogins(t *testing.T) {
	for name, c := range map[string]struct{ inRun, outside, want string }{
		"a login is saved":                     {"ann's and bob's", "", "ann's and bob's"},
		"a logout is saved":                    {"none", "", "none"},
		"the run's credentials are not":        {marker, "", "ann's"},
		"a login elsewhere stays":              {"ann's", "cat's", "cat's"},
		"and wins over one made under the run": {"bob's", "cat's", "cat's"},
	} {
		t.Run(name, func(t *testing.T) {
			own := folder(t.TempDir())
			own.write(t, logins, "ann's")
			during(t, own, func(private folder) {
				assert.Equal(t, "ann's", private.read(t, logins))
				private.write(t, logins, c.inRun)
				if c.outside != "" {
					own.write(t, logins, c.outside)
				}
			})
			assert.Equal(t, c.want, own.read(t, logins))
		})
	}
}

func TestANewFolderIsKeptUnlessItHoldsTheRunsCredentials(t *testing.T) {
	own := folder(t.TempDir())
	during(t, own, func(private folder) {
		private.write(t, legacy, marker)
		private.write(t, "emulators/data", "rows")
	})
	assert.NoFileExists(t, own.path(legacy))
	assert.Equal(t, "rows", own.read(t, "emulators/data"))
}

func TestALogoutRemovesTheLoginOfGsutil(t *testing.T) {
	own := folder(t.TempDir())
	own.write(t, legacy, "ann's")
	during(t, own, func(private folder) { require.NoError(t, os.Remove(private.path(legacy))) })
	assert.NoFileExists(t, own.path(legacy))
}

func TestClearingTheStandInIsNoLogout(t *testing.T) {
	for name, usedAgain := range map[string]bool{"for good": false, "and gcloud makes it anew": true} {
		t.Run(name, func(t *testing.T) {
			own := folder(t.TempDir())
			kept := []string{logins, legacy, "configurations/config_work"}
			for _, name := range kept {
				own.write(t, name, "ann's")
			}
			during(t, own, func(private folder) {
				require.NoError(t, os.RemoveAll(string(private)))
				if usedAgain {
					private.write(t, logins, "none")
					private.write(t, "configurations/config_default", "")
				}
			})
			for _, name := range kept {
				assert.Equal(t, "ann's", own.read(t, name))
			}
		})
	}
}

func TestADatabaseThatIsBeingWrittenIsLeftAlone(t *testing.T) {
	own := folder(t.TempDir())
	own.write(t, logins, "ann's")
	during(t, own, func(private folder) {
		private.write(t, logins, "bob's")
		own.write(t, logins+"-journal", "under way")
	})
	assert.Equal(t, "ann's", own.read(t, logins))
}

func TestChangesToCopiedSettingsAreSaved(t *testing.T) {
	const changed, made, untouched = "configurations/config_default", "configurations/config_work", "configurations/config_other"
	own := folder(t.TempDir())
	own.write(t, changed, "old")
	own.write(t, untouched, "old")
	during(t, own, func(private folder) {
		// This is what Windows is left with when it allows no symbolic link.
		require.NoError(t, os.Remove(private.path("active_config")))
		require.NoError(t, os.Remove(private.path("configurations")))
		require.NoError(t, os.CopyFS(private.path("configurations"), os.DirFS(own.path("configurations"))))

		for _, name := range []string{changed, made, "active_config"} {
			private.write(t, name, "new")
		}
		own.write(t, untouched, "new")
	})
	for _, name := range []string{changed, made, untouched, "active_config"} {
		assert.Equal(t, "new", own.read(t, name), name)
	}
}

func TestWithoutHOMETheFolderIsInTheAccountsHome(t *testing.T) {
	me, err := user.Current()
	if err != nil {
		t.Skip(err)
	}
	t.Setenv("HOME", "")
	assert.Equal(t, filepath.Join(me.HomeDir, ".config/gcloud"), gcloudconfig.Dir(nil))
}

func TestFirstSettingsReachThePersonsFolderAtOnce(t *testing.T) {
	own := folder(t.TempDir())
	during(t, own, func(private folder) {
		for _, name := range []string{"active_config", "configurations/config_default", adc} {
			private.write(t, name, "new")
			assert.Equal(t, "new", own.read(t, name))
		}
	})
}

func TestADefaultLoginAfterARevocationIsSaved(t *testing.T) {
	own := folder(t.TempDir())
	own.write(t, adc, "revoked")
	require.NoError(t, os.Chtimes(own.path(adc), time.Time{}, time.Now().Add(-time.Hour)))
	during(t, own, func(private folder) {
		require.NoError(t, os.Remove(private.path(adc)))
		private.write(t, adc, "new")
	})
	assert.Equal(t, "new", own.read(t, adc))
}

func TestWithoutGCloudNothingIsMade(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	own := folder(filepath.Join(t.TempDir(), "gcloud"))
	during(t, own, func(private folder) { assert.Equal(t, own, private) })
	assert.NoDirExists(t, string(own))
}
