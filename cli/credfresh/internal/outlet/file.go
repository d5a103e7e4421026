package outlet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/output"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
)

var (
	filePathKey     = setting.Path("path", "Where to write. The folder must exist.").Required()
	fileFormatKey   = setting.Choice("format", "As for `credfresh token`. The default is `raw`, with no newline, or `credential-process` for AWS keys.", output.Names...)
	fileModeKey     = setting.New("mode", "mode", "The file's permissions, such as `\"0640\"`. By default only you can read it.", parseMode)
	fileVariableKey = setting.Variable("variable", "With the format `env`, the variable for a token. The default is `ACCESS_TOKEN`.")

	fileKey = setting.Group("file", "Keep the credential in a file.", filePathKey, fileFormatKey, fileModeKey, fileVariableKey)
)

var fileOutlet = Outlet{
	Name: "file",
	Help: "The file is written before the program starts, replaced whole at each renewal and removed at the end. " +
		"Open it anew for each read, and mount its folder, not the file, in a container.",
	Keys:  []setting.Declared{fileKey},
	Takes: func(spec *credential.Spec) bool { return fileKey.In(spec.Settings) },
	Check: func(spec *credential.Spec) error {
		if _, err := fileFormat(spec, false); err != nil {
			return fileFormatKey.Errorf(fileKey.Get(spec.Settings), "%w", err)
		}
		return nil
	},
	Start: startFiles,
}

func parseMode(text string) (fs.FileMode, error) {
	mode, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 9)
	if err != nil || mode&0o400 == 0 || mode&0o133 != 0 {
		return 0, errors.New(`must be in octal, such as "0640" or "0644", and let nobody else write`)
	}
	return fs.FileMode(mode), nil
}

func fileFormat(spec *credential.Spec, lifetimeStated bool) (func(credential.Value) ([]byte, error), error) {
	settings := fileKey.Get(spec.Settings)
	name := cmp.Or(fileFormatKey.Get(settings), map[credential.Kind]string{credential.Token: "raw", credential.AWSKeys: "credential-process"}[spec.Kind])
	format, err := output.For(spec.Kind, output.Options{Format: name, Variable: fileVariableKey.Get(settings), LifetimeStated: lifetimeStated})
	return func(v credential.Value) ([]byte, error) {
		if name == "raw" {
			return []byte(v.Value.Token), nil // many readers would send a newline along
		}
		var content bytes.Buffer
		err := format(&content, v)
		return content.Bytes(), err
	}, err
}

func startFiles(ctx context.Context, host *Host, creds []*credential.Credential) error {
	taken := slices.Clone(host.Reserved)
	for _, cred := range creds {
		settings := fileKey.Get(cred.Settings)
		f := &credentialFile{host: host, cred: cred, name: filePathKey.Get(settings), mode: cmp.Or(fileModeKey.Get(settings), 0o600)}
		f.render, _ = fileFormat(cred.Spec, host.LifetimeStated) // Check has passed
		f.path, _ = filepath.Abs(f.name)                         // without a working folder, the write fails
		if slices.ContainsFunc(append(taken, settings.File), func(path string) bool { return isSameFile(path, f.path) }) {
			return settings.Errorf("choose another path, since another setting names the same file")
		}
		taken = append(taken, f.path)
		first, err := cred.Get(ctx)
		if err == nil {
			err = f.write(first)
		}
		if err != nil {
			return err
		}
		host.Files.RemoveAtEnd(f.path)

		done := make(chan struct{})
		go func() {
			defer close(done)
			f.follow(ctx)
		}()
		host.AtEnd(func() { <-done })
	}
	return nil
}

// A credentialFile holds a credential's latest value.
type credentialFile struct {
	host       *Host
	cred       *credential.Credential
	name, path string // for messages, and absolute
	mode       fs.FileMode
	render     func(credential.Value) ([]byte, error)

	held      credential.Value
	delivered func() // set while writing fails
}

// follow keeps the file up to date until ctx ends.
func (f *credentialFile) follow(ctx context.Context) {
	renewed := make(chan struct{}, 1)
	go func() {
		for range f.cred.Watch(ctx) {
			select {
			case renewed <- struct{}{}:
			default:
			}
		}
	}()
	// A full disk, or on Windows a reader, may be gone in a moment. So may the file.
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-renewed:
		case <-ticker.C:
		case <-ctx.Done():
		}
		f.update()
	}
}

func (f *credentialFile) update() {
	latest, err := f.cred.AtHand(context.Background()) // the file's readers cannot wait, so neither does this
	if err == nil {
		_, missing := os.Stat(f.path)
		if missing != nil || latest.Value != f.held.Value || output.Expiry(latest).Sub(output.Expiry(f.held)) > time.Until(f.held.Expiry)/2 {
			err = f.write(latest)
		}
		f.report(err)
	}
	if f.held.ExpiryAssumed && f.delivered != nil || time.Now().Before(f.held.Expiry) {
		err = nil // what the file holds may still work
	}
	f.host.Server.Record("file "+f.path, err)
}

// report tells the run when writing begins to fail, and when it works again.
func (f *credentialFile) report(err error) {
	switch {
	case err != nil && f.delivered == nil:
		expiry := f.held.Expiry
		if f.held.ExpiryAssumed {
			expiry = time.Time{}
		}
		f.delivered = f.host.Undelivered(f.name, err, expiry)
	case err == nil && f.delivered != nil:
		f.delivered()
		f.delivered = nil
	}
}

func (f *credentialFile) write(v credential.Value) error {
	content, err := f.render(v)
	if err == nil {
		err = replaceFile(f.path, content, f.mode)
	}
	if err != nil {
		if failed := new(fs.PathError); errors.As(err, &failed) {
			err = failed.Err // its path is the draft's
		}
		return &exit.Error{Code: exit.Config, Subject: f.name, Cause: fmt.Sprintf("cannot write %s: %v", f.name, err)}
	}
	f.held = v
	return nil
}

// replaceFile renames a draft over the file, so that no reader sees a part.
func replaceFile(path string, content []byte, mode fs.FileMode) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a plain file")
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".credfresh-")
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err == nil && mode != 0o600 {
		err = draft.Chmod(mode)
	}
	if err = cmp.Or(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // the first error says more
	}
	return err
}
