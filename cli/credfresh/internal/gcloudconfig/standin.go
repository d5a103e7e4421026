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

	// ownFile is in the stand-in from the start. Without it, what is missing there was cleared away and not logged out.
	ownFile = "made-by-credfresh"
)

// UseStandIn changes env so that gcloud has a private folder, with a copy of the person's logins
// and links to all else. marker is some text that only the run's credentials file has.
// Call finish when the program has ended.
//
// In gcloud 588, "config config-helper" stores whatever credentials file it is given as the
// login of the active account. Neither a setting nor a field of the file prevents that.
func UseStandIn(env *childenv.Env, files *workspace.Workspace, marker string) (finish func(), err error) {
	dir := Dir(*env)
	if !prepare(dir) {
		return func() {}, nil
	}
	original, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	own, err := files.Write("gcloud/"+ownFile, nil)
	if err != nil {
		return nil, err
	}
	s := standIn{marker: marker, copied: readStore(original), settings: map[string]store{}, Mirror: mirror.Mirror{
		Tool: "gcloud", Private: filepath.Dir(own), Original: original, WorthCopying: []string{configurations},
		IsPrivate: func(name string) bool { return name == ownFile || inStore(name) },
	}}
	if err := s.copied.write(s.Private, nil); err != nil {
		return nil, err
	}
	for _, name := range []string{configurations, activeConfig} {
		s.settings[name] = readEntries(original, name)
	}
	if err := s.Link(); err != nil { // the program may never run gcloud
		message.Say(fmt.Sprintf("gcloud will not see all of its folder, if the program runs it: %v", err))
	}
	for _, name := range []string{activeConfig, defaultLogin} { // if one is missing, gcloud makes it through the link
		_ = os.Symlink(filepath.Join(original, name), filepath.Join(s.Private, name))
	}
	env.Set(variable, s.Private)
	return func() {
		s.KeepNewFolders()
		for _, err := range []error{s.saveSettings(), s.saveDefaultLogin(), s.saveLogins()} {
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
	return dir != "" && (noFolder == nil || noProgram == nil) && os.MkdirAll(filepath.Join(dir, configurations), 0o700) == nil
}

type standIn struct {
	mirror.Mirror
	copied   store
	settings map[string]store // by entry of the folder, as they were at the start
	marker   string
}

func (s standIn) wasCleared() bool {
	_, err := os.Stat(filepath.Join(s.Private, ownFile))
	return err != nil
}

// saveSettings carries over what the program changed in settings that are copies, as they are for most users of Windows.
func (s standIn) saveSettings() error {
	for name, before := range s.settings {
		info, err := os.Lstat(filepath.Join(s.Private, name))
		if err != nil || info.Mode()&os.ModeSymlink != 0 || s.wasCleared() {
			continue
		}
		if err := readEntries(s.Private, name).write(s.Original, before); err != nil {
			return fmt.Errorf("cannot keep what the program changed in gcloud's settings: %w", err)
		}
	}
	return nil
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
	now.relocate(s.Private, s.Original)
	switch theirs := readStore(s.Original); {
	case now.hasSameLogins(s.copied):
	case s.wasCleared():
		err = errors.New("the run's private folder was cleared meanwhile")
	case now.mentions(s.marker):
		err = errors.New("gcloud stored the run's temporary credentials in the same database")
	case !theirs.hasSameLogins(s.copied):
		err = errors.New("your own database of logins changed meanwhile")
	default:
		err = now.write(s.Original, theirs)
	}
	if err == nil {
		return nil
	}
	var advice []string
	if accounts := now.accountsNewSince(s.copied, s.marker); accounts != nil {
		advice = append(advice, `run "gcloud auth login" again for `+strings.Join(accounts, " and "))
	}
	if accounts := now.accountsGoneSince(s.copied); accounts != nil && !s.wasCleared() {
		advice = append(advice, `run "gcloud auth revoke" again for `+strings.Join(accounts, " and "))
	}
	if advice == nil {
		return nil
	}
	return notSaved(strings.Join(advice, ", and "), err)
}

func notSaved(advice string, cause error) error {
	return fmt.Errorf("%s\n  a login or logout that was made during the run could not be saved: %w", advice, cause)
}
