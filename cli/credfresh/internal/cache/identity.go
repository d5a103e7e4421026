package cache

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/azconfig"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/gcloudconfig"
	"github.com/credfresh/credfresh/internal/pattern"
)

// An Identity is a request for a token, as the flags or the file gave it.
//
// Who gets the token depends on much else, so the key also covers the whole
// environment and the files in which the cloud tools keep their current login.
// A needless difference costs one fetch; a missed one would hand out somebody
// else's token.
type Identity struct {
	Source string   // the kind of source
	Args   []string // a profile, a scope, or the words of a command
	Local  bool     // it may run a program of the user's, so the working folder counts
	Dir    string   // where its commands run, if not in the working folder

	Assumed time.Duration // the lifetime of a token that states none
}

var (
	// incidental matches the variables that differ between shells, windows
	// and the depths of a nested run.
	incidental = pattern.Lazy(`^(CREDFRESH_CALLERS|_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|GPG_TTY|I?TERM(_\w+)?|TMUX(_PANE)?|SSH_(TTY|CLIENT|CONNECTION))=`)
	// namesFile matches the variables whose value may be a file with a login in it.
	namesFile = pattern.Lazy(`^\w*(_FILE|_PATH|_CREDENTIALS|_FILE_OVERRIDE)=`)
)

// maxHashed is the size of the largest file whose content is read. A larger
// one goes by its size and date.
const maxHashed = 1 << 20

// Key returns a name for all that decides, just now, whose token id gets.
func (id Identity) Key() string {
	env := slices.DeleteFunc(childenv.Current(), incidental().MatchString)
	slices.Sort(env)
	files := append(loginFiles(env), id.Args...)
	for _, entry := range env {
		if namesFile().MatchString(entry) {
			_, path, _ := strings.Cut(entry, "=")
			files = append(files, path)
		}
	}

	sum := sha256.New()
	fmt.Fprintf(sum, "%q %d %q %q\n", id.Args, id.Assumed, env, id.Dir)
	if id.Local {
		dir, _ := os.Getwd() // a folder that is gone holds no login
		fmt.Fprintf(sum, "%q\n", dir)
	}
	for _, arg := range id.Args {
		if _, value, ok := strings.Cut(arg, "="); ok {
			files = append(files, value)
		} else if program, err := exec.LookPath(arg); err == nil {
			files = append(files, program)
		}
	}
	for _, path := range files {
		if hashFile(sum, path); id.Dir != "" && !filepath.IsAbs(path) {
			hashFile(sum, filepath.Join(id.Dir, path))
		}
	}
	return fmt.Sprintf("%s-%x", id.Source, sum.Sum(nil))
}

// loginFiles lists the files that change when a person logs in or out of a
// cloud tool, or switches account.
func loginFiles(env childenv.Env) []string {
	home, _ := os.UserHomeDir() // with none, the files are simply not found
	az := azconfig.Dir()
	azd := cmp.Or(env.Get("AZD_CONFIG_DIR"), filepath.Join(home, ".azd"))
	gcloud := gcloudconfig.Dir(env)
	awsConfig, awsCredentials := env.AWSFiles()

	files := []string{
		awsConfig, awsCredentials,
		filepath.Join(az, "azureProfile.json"), filepath.Join(az, "config"), filepath.Join(az, "clouds.config"),
		filepath.Join(azd, "auth.json"), filepath.Join(azd, "config.json"),
		filepath.Join(gcloud, "active_config"), filepath.Join(gcloud, "application_default_credentials.json"),
	}
	for _, dir := range []string{
		filepath.Join(home, ".aws", "sso", "cache"), filepath.Join(home, ".aws", "login", "cache"), filepath.Join(gcloud, "configurations"),
	} {
		entries, _ := os.ReadDir(dir) // most people have few of these
		for _, entry := range entries {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return append(files, env.AWSTokenFiles()...)
}

// hashFile adds the file at path to sum, if there is one.
func hashFile(sum io.Writer, path string) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	fmt.Fprintf(sum, "%q %d\n", path, info.Size())
	if info.Size() <= maxHashed {
		if content, err := os.ReadFile(path); err == nil {
			_, _ = sum.Write(content)
			return
		}
	}
	fmt.Fprintln(sum, info.ModTime().UnixNano())
}
