package gcloudconfig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/cli/credfresh/internal/mirror"
	"github.com/credfresh/credfresh/cli/credfresh/internal/workspace"
)

const (
	configurations = "configurations"
	activeConfig   = "active_config"
	defaultLogin   = "application_default_credentials.json"
)

// UseStandIn changes env so that gcloud has a private folder, with a copy of the person's logins
// and links to all else. marker is some text that only the run's credentials file has.
// Call finish when the program has ended.
//
// In gcloud 588, "config config-helper" stores whatever credentials file it is given as the
// login of the active account. Neither a setting nor a field of the file prevents that.
func UseStandIn(env *childenv.Env, files *workspace.Workspace, marker string) (finish func(), err error) {
	original, err := filepath.Abs(Dir(*env))
	if err != nil {
		return nil, err
	}
	if !prepare(original) {
		return func() {}, nil
	}
	logins, err := files.Path("gcloud/" + loginsFile)
	if err != nil {
		return nil, err
	}
	s := standIn{marker: marker, copied: readStore(original), Mirror: mirror.Mirror{
		Tool: "gcloud", Private: filepath.Dir(logins), Original: original, IsPrivate: inStore, WorthCopying: []string{configurations},
	}}
	if err := errors.Join(s.copied.write(s.Private, nil), s.Link()); err != nil {
		return nil, err
	}
	for _, name := range []string{activeConfig, defaultLogin} { // if one is missing, gcloud makes it through the link
		_ = os.Symlink(filepath.Join(original, name), filepath.Join(s.Private, name))
	}
	env.Set(variable, s.Private)
	return func() {
		s.KeepNewFolders()
		for _, err := range []error{s.saveDefaultLogin(), s.saveLogins()} {
			if err != nil {
				message.Say(err.Error())
			}
		}
	}, nil
}

// prepare makes the folders that links lead to, and reports whether gcloud might store anything in dir.
// Even one that has never run might, and on a machine of Google's that would hide the machine's account.
func prepare(dir string) bool {
	_, noFolder := os.Stat(dir)
	_, noProgram := exec.LookPath("gcloud")
	return (noFolder == nil || noProgram == nil) && os.MkdirAll(filepath.Join(dir, configurations), 0o700) == nil
}

type standIn struct {
	mirror.Mirror
	copied store
	marker string
}

// saveDefaultLogin keeps Application Default Credentials that no link led to the
// person's folder, as after "gcloud auth application-default revoke" has removed it.
func (s standIn) saveDefaultLogin() error {
	made, original := filepath.Join(s.Private, defaultLogin), filepath.Join(s.Original, defaultLogin)
	info, _ := os.Lstat(made) // nil if there is none
	theirs, _ := os.Stat(original)
	if info == nil || !info.Mode().IsRegular() || theirs != nil && !info.ModTime().After(theirs.ModTime()) {
		return nil
	}
	content, err := os.ReadFile(made)
	if err == nil {
		err = overwrite(original, content)
	}
	if err != nil {
		return notSaved(`run "gcloud auth application-default login" again`, err)
	}
	return nil
}

// saveLogins carries the program's logins and logouts over to the person's folder. gcloud keeps all in
// one database, so it cannot if that now holds the run's credentials, or if the person's has changed too.
func (s standIn) saveLogins() (err error) {
	now := readStore(s.Private)
	switch theirs := readStore(s.Original); {
	case now.hasSameLogins(s.copied):
	case now.mentions(s.marker):
		err = errors.New("gcloud stored the run's temporary credentials in the same database")
	case !theirs.hasSameLogins(s.copied):
		err = errors.New("your own database of logins changed meanwhile")
	default:
		err = now.write(s.Original, theirs)
	}
	if accounts := now.accountsNewSince(s.copied, s.marker); err != nil && accounts != nil {
		return notSaved(`run "gcloud auth login" again for `+strings.Join(accounts, " and "), err)
	}
	return nil
}

func notSaved(advice string, cause error) error {
	return fmt.Errorf("%s\n  a login that was made during the run could not be saved: %w", advice, cause)
}
