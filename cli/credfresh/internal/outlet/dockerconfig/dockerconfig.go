// Package dockerconfig leads a program's registry clients to our credential
// helper, through private copies of the user's settings.
package dockerconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/mirror"
	"github.com/credfresh/credfresh/cli/credfresh/internal/workspace"
)

const (
	helperName = "credfresh"
	configName = "config.json"

	// HelperProgram is what clients look for on PATH.
	HelperProgram = "docker-credential-" + helperName
)

// UseHelper changes env so that clients ask the helper about the registries, and do all else
// as before. published says that changes to env will be printed. Call finish when the program has ended.
func UseHelper(env *childenv.Env, files *workspace.Workspace, registries []string, published bool) (finish func(), err error) {
	home, _ := os.UserHomeDir() // with none, Docker too looks in the working folder
	folder, err := filepath.Abs(cmp.Or(env.Get("DOCKER_CONFIG"), filepath.Join(home, ".docker")))
	if err != nil {
		return nil, err
	}
	original := filepath.Join(folder, configName)
	docker, err := read(original)
	if err != nil {
		return nil, err
	}
	podman, podmanPath, err := readPodman(*env, home, docker)
	if err != nil {
		return nil, err
	}

	if podman != nil && !docker.exists {
		docker.fallBackOn(podman) // as crane does, but only while there is no file of Docker's
	}
	if err := forgetInVariable(env, docker, registries, published); err != nil {
		return nil, err
	}

	if podman != nil {
		podman.useHelper(registries)
		path, err := files.WriteCopy("containers/auth.json", podman.encode(), podmanPath)
		if err != nil {
			return nil, err
		}
		env.Set("REGISTRY_AUTH_FILE", path)
	}
	docker.useHelper(registries)
	path, err := files.WriteCopy("docker/"+configName, docker.encode(), original)
	if err != nil {
		return nil, err
	}
	folders := mirror.Mirror{
		Tool: "Docker", Private: filepath.Dir(path), Original: folder,
		IsPrivate: func(name string) bool { return name == configName }, WorthCopying: []string{"contexts", "cli-plugins", "buildx"},
	}
	env.Set("DOCKER_CONFIG", folders.Private)
	if err := errors.Join(folders.Link(), putOnPath(env, files)); err != nil {
		return nil, fmt.Errorf("cannot make the program's Docker settings: %w", err)
	}
	return folders.KeepNewFolders, nil
}

// forgetInVariable takes the registries out of DOCKER_AUTH_CONFIG, which outranks a helper.
// Its other passwords must not be printed, so if env is published they move to docker.
func forgetInVariable(env *childenv.Env, docker *file, registries []string, published bool) error {
	const name = "DOCKER_AUTH_CONFIG"
	switch f, ok := parse([]byte(env.Get(name))); {
	case !ok || !f.forget(registries): // Docker ignores one that is malformed
	case len(f.auths)+len(f.credHelpers) == 0:
		env.Unset(name)
	case !published:
		env.Set(name, string(f.encode()))
	case docker.adopt(f):
		env.Unset(name)
	default:
		return errors.New("take the registries that credfresh serves out of " + name + ", or use exec: " +
			"serve cannot print its other passwords, and in Docker's settings they would meet another login or a credsStore")
	}
	return nil
}

// readPodman returns, as one file, all the logins that podman and skopeo would
// find, and the path of the first. It returns nil if they would read only Docker's.
func readPodman(env childenv.Env, home string, docker *file) (merged *file, first string, err error) {
	if path := env.Get("REGISTRY_AUTH_FILE"); path != "" {
		merged, err = read(path)
		return merged, path, err
	}
	paths := []string{filepath.Join(cmp.Or(env.Get("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "containers", "auth.json")}
	if runtime.GOOS == "linux" {
		session := filepath.Join("/run/containers", strconv.Itoa(os.Getuid()))
		if dir := env.Get("XDG_RUNTIME_DIR"); dir != "" {
			session = filepath.Join(dir, "containers")
		}
		paths = []string{filepath.Join(session, "auth.json"), paths[0]}
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			continue // /run/containers may be closed to this user
		}
		f, err := read(path)
		switch {
		case err != nil:
			return nil, "", err
		case merged == nil:
			merged, first = f, path
		default:
			merged.fallBackOn(f)
		}
	}
	if merged != nil {
		merged.fallBackOn(docker)
	}
	return merged, first, nil
}

func putOnPath(env *childenv.Env, files *workspace.Workspace) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	name := HelperProgram
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	path, err := files.Path("docker-helper/" + name)
	if err != nil {
		return err
	}
	search := filepath.Dir(path)
	if inherited := env.Get("PATH"); inherited != "" {
		search += string(os.PathListSeparator) + inherited
	}
	env.Set("PATH", search)
	return mirror.LinkFile(executable, path)
}
