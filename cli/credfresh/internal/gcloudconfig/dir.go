// Package gcloudconfig finds gcloud's folder, and makes a stand-in for it that protects the person's logins.
package gcloudconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
)

// variable names gcloud's folder.
const variable = "CLOUDSDK_CONFIG"

// Dir returns the folder that gcloud uses in env.
func Dir(env childenv.Env) string {
	home, _ := os.UserHomeDir() // with none, the files are simply not found
	parent := filepath.Join(home, ".config")
	if runtime.GOOS == "windows" {
		parent = env.Get("APPDATA")
	}
	return cmp.Or(env.Get(variable), filepath.Join(parent, "gcloud"))
}
