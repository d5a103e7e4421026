//go:build amd64 || arm64

package cli_test

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli"
)

// elfProgram returns the headers of a program that names a dynamic loader.
func elfProgram(t *testing.T, machine elf.Machine, loader string) string {
	t.Helper()
	file, err := binary.Append(nil, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_EXEC), Machine: uint16(machine),
			Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1,
		},
		elf.Prog64{Type: uint32(elf.PT_INTERP), Off: 120, Filesz: uint64(len(loader) + 1)},
	})
	require.NoError(t, err)
	return string(file) + loader + "\x00"
}

func TestCommandThatCannotStartSaysWhy(t *testing.T) {
	native := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[runtime.GOARCH]
	program := func(content string) string { return writeFile(t, "helper", content, 0o700) }
	glibc := program(elfProgram(t, native, "/absent/ld-linux-x86-64.so.2"))
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink("/absent/target", link))
	unmarked := writeFile(t, "unmarked", "#!/bin/sh\n", 0o600)
	t.Setenv("PATH", filepath.Dir(unmarked))

	for path, says := range map[string]string{
		"":               "no program is named",
		"absent":         "cannot run absent: it is not on PATH",
		"az account get": "give any arguments separately",
		"/absent/helper": "it does not exist",
		"unmarked":       "PATH has " + unmarked + ", but it is not executable",
		unmarked:         "it is not executable",
		t.TempDir():      "it is a folder",
		link:             `a link to "/absent/target"`,
		glibc:            `dynamic loader "/absent/ld-linux-x86-64.so.2", and that does not exist; it was built for glibc`,

		program(""):                       "it is empty",
		program("echo t1\n"):              `no "#!" line`,
		program("#!\n"):                   "names no interpreter",
		program("\ufeff#!/bin/sh\n"):      "byte-order mark",
		program("#!/bin/sh\r\necho\r\n"):  "Windows line endings",
		program("#! /absent/python -I\n"): `interpreter "/absent/python", and that does not exist`,
		program("#!/usr/bin/env absent"):  "absent",
		program("#!" + glibc + "\n"):      `and that needs the dynamic loader "/absent/ld-linux`,
		program("MZ\x00\x00"):             "exec format error",

		program(elfProgram(t, native, "/absent/ld-musl-x86_64.so.1")): "built for musl",
	} {
		_, err := cli.Command(path).Token(t.Context())
		requireFailure(t, err, "permanent", says)
	}

	_, err := cli.Command("absent").Token(t.Context())
	assert.ErrorIs(t, err, exec.ErrNotFound)
	_, err = cli.Command("/bin/sh", "a\x00").Token(t.Context())
	requireFailure(t, err, "permanent", "argument 1 holds a NUL")
}

func TestSpacesInAPathAreNotACommandLine(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "Cloud - tools")
	require.NoError(t, os.Mkdir(dir, 0o700))
	path := filepath.Join(dir, "az")
	_, err := cli.Command(path).Token(t.Context())
	assert.EqualError(t, err, "cannot run "+path+": it does not exist")

	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\necho t1\n"), 0o700))
	assert.Equal(t, `run "az login"`, fetch(t, cli.Command(path)).Hint)
}

func TestProgramInTheCurrentFolderIsNotRunByName(t *testing.T) {
	t.Chdir(filepath.Dir(writeFile(t, "helper", "#!/bin/sh\necho t1\n", 0o700)))
	t.Setenv("PATH", ".")
	_, err := cli.Command("helper").Token(t.Context())
	requireFailure(t, err, "permanent", "current folder")
}

func TestProgramRunsInItsFolderAndShowsItsStandardError(t *testing.T) {
	dir := filepath.Dir(writeFile(t, "helper", "#!/bin/sh\necho enter the code >&2\ncat token\n", 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte("t1"), 0o600))
	var shown strings.Builder
	assert.Equal(t, "t1", fetch(t, cli.Program{Path: "./helper", Dir: dir, Stderr: &shown}.Source()).Value)
	assert.Equal(t, "enter the code\n", shown.String())

	_, err := cli.Program{Path: "./token", Dir: dir}.Source().Token(t.Context())
	requireFailure(t, err, "permanent", "it is not executable")
	_, err = cli.Program{Path: "/bin/sh", Dir: "/absent"}.Source().Token(t.Context())
	requireFailure(t, err, "permanent", "its folder /absent: no such file")
}
