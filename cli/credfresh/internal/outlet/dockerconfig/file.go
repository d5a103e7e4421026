package dockerconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/internal/input"
)

// Docker Hub is one key for Docker and crane, and another for podman and skopeo.
const (
	hub          = "docker.io"
	hubForDocker = "https://index.docker.io/v1/"
)

// Registry returns the host of a registry, however a person, a file or a client spells it.
func Registry(address string) string {
	address = strings.ToLower(address)
	host, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://"), "/")
	if host == "index."+hub || host == "registry-1."+hub {
		return hub
	}
	return host
}

// A file is Docker's config.json or podman's auth.json.
type file struct {
	exists      bool
	auths       map[string]json.RawMessage
	credHelpers map[string]json.RawMessage
	others      map[string]json.RawMessage // settings that pass unread
}

// read takes a missing file for an empty one, as Docker does.
func read(path string) (*file, error) {
	content, err := input.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read your registry logins: %w", err)
	}
	f, ok := parse([]byte(input.Text(content)))
	if !ok {
		return nil, fmt.Errorf("mend or remove %s, which is not JSON in Docker's form", path)
	}
	f.exists = err == nil
	return f, nil
}

// parse gives no reason, since one could quote a password.
func parse(content []byte) (_ *file, ok bool) {
	all, ok := object(content)
	auths, authsOK := object(all["auths"])
	helpers, helpersOK := object(all["credHelpers"])
	delete(all, "auths")
	delete(all, "credHelpers")
	return &file{auths: auths, credHelpers: helpers, others: all}, ok && authsOK && helpersOK
}

func object(content []byte) (fields map[string]json.RawMessage, ok bool) {
	ok = len(bytes.TrimSpace(content)) == 0 || json.Unmarshal(content, &fields) == nil
	if fields == nil {
		fields = map[string]json.RawMessage{}
	}
	return fields, ok
}

func (f *file) encode() []byte {
	all := maps.Clone(f.others)
	all["auths"], _ = json.Marshal(f.auths) // all of it was read as JSON
	if len(f.credHelpers) > 0 {
		all["credHelpers"], _ = json.Marshal(f.credHelpers)
	}
	content, _ := json.Marshal(all)
	return content
}

// forget removes the logins for some registries, and reports whether there were any.
func (f *file) forget(registries []string) bool {
	before := len(f.auths) + len(f.credHelpers)
	for _, entries := range []map[string]json.RawMessage{f.auths, f.credHelpers} {
		maps.DeleteFunc(entries, func(key string, _ json.RawMessage) bool { return slices.Contains(registries, Registry(key)) })
	}
	return len(f.auths)+len(f.credHelpers) < before
}

func (f *file) useHelper(registries []string) {
	f.forget(registries)
	for _, registry := range registries {
		f.credHelpers[registry] = json.RawMessage(`"` + helperName + `"`)
		if registry == hub {
			f.credHelpers[hubForDocker] = f.credHelpers[hub]
		}
	}
}

// adopt adds the logins of other, unless f would then hide one of them or lose one of its own.
func (f *file) adopt(other *file) (ok bool) {
	if f.others["credsStore"] != nil || len(other.credHelpers) > 0 {
		return false
	}
	for key, login := range other.auths {
		own := file{auths: maps.Clone(f.auths), credHelpers: maps.Clone(f.credHelpers)}
		if bytes.Equal(own.auths[key], login) {
			delete(own.auths, key) // jobs often save the variable as the file
		}
		if own.forget([]string{Registry(key)}) {
			return false
		}
	}
	maps.Copy(f.auths, other.auths)
	return true
}

// fallBackOn adds the logins of a file that a client would try after f.
func (f *file) fallBackOn(next *file) {
	scope := func(key string) string {
		if strings.Contains(key, "://") {
			return Registry(key)
		}
		return key // it may be for one repository
	}
	taken := map[string]bool{}
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(f.auths)), maps.Keys(f.credHelpers)) {
		taken[scope(key)] = true
	}
	add := func(to, from map[string]json.RawMessage) {
		for key, entry := range from {
			if !taken[scope(key)] {
				to[key] = entry
			}
		}
	}
	add(f.auths, next.auths)
	add(f.credHelpers, next.credHelpers)
}
