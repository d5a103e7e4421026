package cli

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/credfresh/credfresh/tokensource"
)

// maxInterpreters is how deep Linux lets scripts be the interpreters of scripts.
const maxInterpreters = 4

// startFailure says why the program at path did not start. The system's own
// word is often misleading: "no such file or directory" may be about another
// file altogether.
func startFailure(path string, err error) error {
	var pathErr *fs.PathError
	var execErr *exec.Error
	if errors.As(err, &pathErr) {
		err = pathErr.Err
	} else if errors.As(err, &execErr) {
		err = execErr.Err
	}
	// A machine that is short of something, or a program that is being
	// upgraded, may do better in a moment.
	for _, exhausted := range []error{syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.ETXTBSY} {
		if errors.Is(err, exhausted) {
			return fmt.Errorf("cannot run %s: %w", path, err)
		}
	}

	var why string
	switch {
	case errors.Is(err, exec.ErrDot):
		why = "it is found only relative to the current folder; give its path"
	case errors.Is(err, exec.ErrNotFound) && filepath.Base(path) == path:
		why = whyNotFound(path)
	default:
		why = whyNotRunnable(path, maxInterpreters)
	}
	if start, isLine := commandLine(path); isLine {
		path = start + " ..."
		why += "; no shell splits the name at its spaces, so give any arguments separately"
	}
	if why == "" {
		return tokensource.Permanent(fmt.Errorf("cannot run %s: %w", path, err))
	}
	return tokensource.Permanent(&startError{"cannot run " + path + ": " + why, err})
}

// commandLine reports whether path may be a whole command line, which could
// have a secret among its arguments, and returns its first word.
func commandLine(path string) (start string, isLine bool) {
	start, _, spaced := strings.Cut(path, " ")
	if !spaced {
		return path, false
	}
	if _, err := exec.LookPath(path); err == nil {
		return path, false
	}
	if _, err := os.Lstat(path); err == nil {
		return path, false
	}
	if dir := filepath.Dir(path); !strings.Contains(filepath.Base(path), " ") {
		if _, err := os.Stat(dir); err == nil {
			return path, false // a missing file, in a folder with a space in its name
		}
	}
	start, _, _ = strings.Cut(start, "=") // a line may begin by setting a variable
	return start, true
}

// A startError puts a diagnosis in place of the system's words.
type startError struct {
	text  string
	cause error
}

func (e *startError) Error() string { return e.text }
func (e *startError) Unwrap() error { return e.cause }

func whyNotFound(name string) string {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(dir, name)
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			if why := whyNotRunnable(path, 0); why != "" {
				return "PATH has " + path + ", but " + why
			}
		}
	}
	return "it is not on PATH"
}

// whyNotRunnable returns what is wrong with the file, or "" if it finds nothing.
func whyNotRunnable(path string, depth int) string {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if target, err := os.Readlink(path); err == nil {
			return fmt.Sprintf("it is a link to %q, which does not exist", target)
		}
		return "it does not exist"
	case err != nil:
		return ""
	case info.IsDir():
		return "it is a folder"
	case !info.Mode().IsRegular():
		return "it is not an ordinary file"
	case runtime.GOOS != "windows" && info.Mode()&0o111 == 0:
		return "it is not executable (chmod +x)"
	}

	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 256)) // what cannot be read is not diagnosed
	if binary, err := elf.NewFile(file); err == nil && runtime.GOOS == "linux" {
		return missingLoader(binary)
	}
	switch {
	case len(head) == 0:
		return "it is empty"
	case runtime.GOOS == "windows" && !bytes.HasPrefix(head, []byte("MZ")):
		return "it is not a Windows program; run it through its interpreter"
	case bytes.HasPrefix(head, []byte("#!")):
		return whyNotScript(string(head[2:]), depth)
	case bytes.HasPrefix(head, []byte("\ufeff#!")):
		return `it has a byte-order mark before "#!"; save it without one`
	case !bytes.ContainsRune(head, 0):
		return `it is a script with no "#!" line to name its interpreter`
	}
	return ""
}

func whyNotScript(head string, depth int) string {
	line, _, _ := strings.Cut(head, "\n")
	words := strings.Fields(line)
	switch {
	case len(words) == 0:
		return `its "#!" line names no interpreter`
	case len(words) == 1 && strings.HasSuffix(line, "\r"):
		return fmt.Sprintf("it has Windows line endings, so its interpreter reads as %q; save it with LF", words[0]+"\r")
	case depth == 0:
		return ""
	}
	if why := whyNotRunnable(words[0], depth-1); why != "" {
		return fmt.Sprintf("it needs the interpreter %q, and %s", words[0], strings.Replace(why, "it", "that", 1))
	}
	return ""
}

func missingLoader(binary *elf.File) string {
	for _, segment := range binary.Progs {
		if segment.Type != elf.PT_INTERP {
			continue
		}
		name, _ := io.ReadAll(io.LimitReader(segment.Open(), 4096)) // as above
		loader := string(bytes.TrimRight(name, "\x00"))
		if _, err := os.Stat(loader); errors.Is(err, fs.ErrNotExist) {
			return fmt.Sprintf("it needs the dynamic loader %q, and that does not exist%s", loader, libcAdvice(loader))
		}
	}
	return ""
}

func libcAdvice(loader string) string {
	switch name := filepath.Base(loader); {
	case strings.HasPrefix(name, "ld-musl"):
		return "; it was built for musl, so install musl or use a glibc or static build"
	case strings.HasPrefix(name, "ld-linux"), strings.HasPrefix(name, "ld64.so"):
		return "; it was built for glibc, so on Alpine install gcompat or use a musl or static build"
	}
	return ""
}
