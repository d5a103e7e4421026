// Package gcloudconfig finds gcloud's folder, and makes a stand-in for it that protects the person's logins.
package gcloudconfig

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"runtime"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
)

// variable names gcloud's folder.
const variable = "CLOUDSDK_CONFIG"

// Dir returns the folder that gcloud uses in env, or "" if the user has no home.
func Dir(env childenv.Env) string {
	if dir := env.Get(variable); dir != "" {
		return dir
	}
	if runtime.GOOS == "windows" {
		return filepath.Join(cmp.Or(env.Get("APPDATA"), env.Get("SystemDrive")+`\`), "gcloud")
	}
	home := os.Getenv("HOME")
	if home == "" { // as in a service
		me, err := user.Current()
		if err != nil {
			return ""
		}
		home = me.HomeDir
	}
	return filepath.Join(home, ".config", "gcloud")
}
