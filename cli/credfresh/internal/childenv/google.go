package childenv

import "slices"

// googleLogins are the variables that gcloud or the google provider would
// choose over a credentials file.
var googleLogins = []string{
	"GOOGLE_OAUTH_ACCESS_TOKEN", "GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON",
	"CLOUDSDK_AUTH_ACCESS_TOKEN",
}

// UseGoogle points Google's libraries and gcloud at the credentials file at
// path. project is that of the login behind it, if it has one. The variables in keep stay.
func (e *Env) UseGoogle(path, project string, keep []string) {
	e.Unset(slices.DeleteFunc(slices.Clone(googleLogins), func(name string) bool { return slices.Contains(keep, name) })...)
	e.Set("GOOGLE_APPLICATION_CREDENTIALS", path)
	e.Set("CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE", path)
	e.Set("CLOUDSDK_AUTH_ACCESS_TOKEN_FILE", "") // a blank also hides the setting in gcloud's configuration

	// Python would have taken the project from a key, and takes none from our file.
	if project != "" && e.Get("GOOGLE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT") == "" {
		e.Set("GOOGLE_CLOUD_PROJECT", project)
	}
	e.BypassProxy()
}
