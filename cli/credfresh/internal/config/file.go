// Package config turns the configuration file, and the flags that are shorthand
// for it, into one list of checked credentials. All its errors are about a wrong setting.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/internal/input"
)

// Variable names the file, unless a flag does.
const Variable = "CREDFRESH_CONFIG"

// A File is a configuration file that has been checked.
type File struct {
	Path  string
	Specs []*credential.Spec // in the file's order

	byName map[string]*credential.Spec
}

// Locate returns the file's absolute path, given the value of --config, if any. A file can
// run commands, so one in the working folder is never read unasked.
func Locate(flag string) (string, error) {
	path := cmp.Or(flag, input.Trim(os.Getenv(Variable)))
	if path == "" {
		return defaultPath()
	}
	path, err := setting.ExpandHome(path)
	if err != nil {
		return "", fmt.Errorf("the configuration file's path %w", err)
	}
	return filepath.Abs(path)
}

func defaultPath() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil || !filepath.IsAbs(dir) {
		return "", errors.New("give --config, since this user has no configuration folder")
	}
	return filepath.Join(dir, "credfresh", "config.toml"), nil
}

// Load reads the file that [Locate] finds.
func Load(flag string) (*File, error) {
	path, err := Locate(flag)
	if err != nil {
		return nil, err
	}
	data, err := input.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("describe your credentials in %s, which does not exist, or give --config", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the configuration file: %w", err)
	}
	return Parse(path, data)
}

// Parse checks the content of the file at path, which is absolute. It does no I/O.
func Parse(path string, data []byte) (*File, error) {
	top, err := parseTOML(path, data)
	if err != nil {
		return nil, err
	}
	for _, name := range top.Names() {
		if name != "credentials" || top.Fields[name].Shape != setting.Table {
			return nil, top.Fields[name].Errorf("unknown key %s; each credential goes under a header such as [credentials.NAME]", setting.Show(name))
		}
	}
	f := &File{Path: path, byName: map[string]*credential.Spec{}}
	if all := top.Field("credentials"); all != nil {
		nameForm := regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,63}$`)
		for _, name := range all.Names() {
			settings := all.Fields[name]
			if !nameForm.MatchString(name) || settings.Shape != setting.Table {
				return nil, settings.Errorf("each credential goes under a header such as [credentials.NAME], whose name has up to 64 letters, digits, - and _")
			}
			spec, err := newSpec(name, settings)
			if err != nil {
				return nil, err
			}
			f.Specs, f.byName[name] = append(f.Specs, spec), spec
		}
	}
	return f, f.link()
}

// Names returns those of all credentials.
func (f *File) Names() (names []string) {
	for _, spec := range f.Specs {
		names = append(names, spec.Name)
	}
	return names
}

// Select returns the named credentials, each once.
func (f *File) Select(names []string) (specs []*credential.Spec, _ error) {
	for _, name := range names {
		spec := f.byName[strings.TrimSpace(name)]
		switch {
		case f.Specs == nil:
			return nil, fmt.Errorf("%s has no credentials; add one under a header such as [credentials.NAME]", f.Path)
		case spec == nil:
			return nil, fmt.Errorf("%s has no credential named %q; did you mean %s?", f.Path, name, setting.Nearest(name, f.Names()))
		case !slices.Contains(specs, spec):
			specs = append(specs, spec)
		}
	}
	return specs, nil
}

// SecretVariables returns the variables that hold the secret of any credential in the file.
func (f *File) SecretVariables() (names []string) {
	for _, spec := range f.Specs {
		names = append(names, spec.Settings.Uses(Keys(spec.Type)).SecretVariables...)
	}
	return names
}
