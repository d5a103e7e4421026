// Package gcloudconfig finds gcloud's folder, and makes a stand-in for it that protects the person's logins.
package gcloudconfig

import (
	"cmp"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/internal/adc"
)

// variable names gcloud's folder.
const variable = "CLOUDSDK_CONFIG"

// Dir returns the folder that gcloud uses in env, or "" if the user has no home.
func Dir(env childenv.Env) string { return cmp.Or(env.Get(variable), adc.GcloudDir()) }
