// Package profiles reads the user's AWS profiles, and writes the copy of them
// that leads a program to the endpoint.
package profiles

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/internal/awsfile"
)

// Files is what the shared config and credentials files held when they were read.
type Files struct {
	profiles map[string]*Profile
	others   []awsfile.Section // such as sso-session and services
}

// A Profile has the settings of both files. A nil one has none.
type Profile struct {
	Name string

	settings      settings
	inCredentials bool
}

// Read reads the two files. One that cannot be opened is empty, as it is to the SDKs.
func Read(configPath, credentialsPath string) (*Files, error) {
	config, err := sectionsIn(configPath)
	if err != nil {
		return nil, err
	}
	credentials, err := sectionsIn(credentialsPath)
	if err != nil {
		return nil, err
	}

	f := &Files{profiles: map[string]*Profile{}}
	for _, section := range config {
		if name, ok := strings.CutPrefix(section.Title, "profile "); ok || name == "default" {
			f.add(strings.TrimSpace(name), section.Body)
		} else {
			f.others = append(f.others, section)
		}
	}
	for _, section := range credentials {
		f.add(section.Title, section.Body).inCredentials = true
	}
	return f, nil
}

func sectionsIn(path string) ([]awsfile.Section, error) {
	text, err := awsfile.Read(path)
	if errors.As(err, new(*awsfile.RefusedError)) {
		return nil, err
	}
	if strings.ContainsRune(text, 0) {
		return nil, nil // no AWS tool reads UTF-16, and package aws says so where it matters
	}
	return awsfile.Sections(strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r", "\n")), nil
}

func (f *Files) add(name, body string) *Profile {
	if f.profiles[name] == nil {
		f.profiles[name] = &Profile{Name: name, settings: settings{}}
	}
	f.profiles[name].settings.read(body)
	return f.profiles[name]
}

// Names returns those of all profiles, in order.
func (f *Files) Names() []string { return slices.Sorted(maps.Keys(f.profiles)) }

// Profile returns nil if neither file has the name.
func (f *Files) Profile(name string) *Profile { return f.profiles[name] }

// Chain follows source_profile. It returns the profile where the first keys come
// from, and the profiles whose roles are then assumed, in order. One with
// credential_source, or that is its own source, is both. origin is nil if a
// profile is missing or the chain is a loop.
func (f *Files) Chain(name string) (origin *Profile, roles []*Profile) {
	origin = f.profiles[name]
	for origin.Get("role_arn") != "" && origin.Get("web_identity_token_file") == "" && (roles == nil || !origin.HasKeys()) {
		if len(roles) == len(f.profiles) {
			return nil, nil
		}
		roles = append(roles, origin)
		if origin.Get("source_profile") == "" {
			break
		}
		origin = f.profiles[origin.Get("source_profile")]
	}
	slices.Reverse(roles)
	return origin, roles
}

// Get returns the value of a setting, less any quotes and comment.
func (p *Profile) Get(key string) string {
	if p == nil {
		return ""
	}
	return awsfile.Settings{key: p.settings[key].value}.Get(key)
}

// HasKeys reports whether keys, or a part of them, are written in p.
func (p *Profile) HasKeys() bool {
	return p.Get("aws_access_key_id") != "" || p.Get("aws_secret_access_key") != ""
}

// HasLogin reports whether p says where its keys come from.
func (p *Profile) HasLogin() bool {
	return p.HasKeys() || slices.ContainsFunc([]string{
		"role_arn", "credential_process", "sso_account_id", "login_session",
	}, func(key string) bool { return p.Get(key) != "" })
}

// servedKey marks a profile that stands for a named credential, for a run inside this one.
const servedKey = "credfresh_credential"

// Define makes a profile for a named credential. It has the settings of base, then any of its own, then region.
func (f *Files) Define(name string, base *Profile, region string) {
	all := settings{}
	for _, p := range []*Profile{base, f.profiles[name]} {
		if p != nil {
			_, others := p.settings.split()
			maps.Copy(all, others)
		}
	}
	if region != "" {
		all["region"] = setting{value: region}
	}
	all[servedKey] = setting{value: name}
	f.profiles[name] = &Profile{Name: name, settings: all, inCredentials: true}
}

// IsCredential reports whether p gets its keys from the credfresh credential of the same name.
func (p *Profile) IsCredential() bool {
	process := strings.Fields(p.Get("credential_process"))
	asksUs := len(process) > 2 && strings.Contains(process[0], "credfresh") && slices.Contains(process, "token") && slices.Contains(process, p.Name)
	return p.Get(servedKey) == p.Name || asksUs && !p.HasKeys() && p.Get("role_arn") == "" && !strings.Contains(p.Get("credential_process"), "--aws")
}
