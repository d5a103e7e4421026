package google_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
)

func TestAFileMayBeSavedAsWindowsToolsSaveIt(t *testing.T) {
	inVirtualTime(t, func(w world) {
		crlf := bytes.ReplaceAll(w.Key(robot).JSON(), []byte("\n"), []byte("\r\n"))
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)
		require.NoError(w.T, err)
		for _, data := range [][]byte{crlf, append([]byte("\ufeff"), crlf...), utf16} {
			w.worksAs(robot, w.credential(google.Config{CredentialsJSON: data}), 0)
		}
	})
}

func TestABadFileIsNamedAndNotQuoted(t *testing.T) {
	cloud := fakegoogle.New(time.Hour)
	user, nested := cloud.User(ann), cloud.User(ann)
	for range 9 {
		nested = cloud.Impersonation(nested, robot)
	}
	for want, data := range map[string][]byte{
		"is empty":                           []byte(" \n"),
		"is not valid JSON at line 2":        []byte("{\n\"refresh_token\": hush}"),
		"is not a JSON object":               []byte(`"hush"`),
		"is larger than 1 MiB":               append(user.JSON(), bytes.Repeat([]byte(" "), 1<<20)...),
		`its "type" must be authorized_user`: []byte(`{"installed":{"client_secret":"hush"}}`),
		`has no "refresh_token"`:             user.With("refresh_token", "").JSON(),
		`wrong kind of value in "delegates"`: user.With("delegates", "hush").JSON(),
		`"token_uri" that is not an http`:    user.With("token_uri", "hush").JSON(),
		"Subject token type must be set":     cloud.Federation("a").With("subject_token_type", "").JSON(),
		"nests more than 8":                  nested.JSON(),
	} {
		path := fakegoogle.Write(t, filepath.Join(t.TempDir(), "bad.json"), data)
		_, err := google.NewCredential(google.Config{CredentialsFile: path})
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, path)
		assert.NotContains(t, err.Error(), fakegoogle.Marker)
		assert.Equal(t, "permanent", kindOf(err))
	}
}

func TestWhatOnlyAFetchCanFindIsPermanent(t *testing.T) {
	inVirtualTime(t, func(w world) {
		missing := filepath.Join(w.TempDir(), "missing")
		_, notFound := os.Stat(missing) // in this system's words
		for want, file := range map[string]fakegoogle.File{
			"cannot use CredentialsJSON: private key should be a PEM": w.Key(robot).With("private_key", "hush"),
			notFound.Error(): w.Federation(missing),
		} {
			err := w.failure(w.from(file))
			assert.ErrorContains(w.T, err, want)
			assert.Equal(w.T, "permanent", kindOf(err))
		}
	})
}

func TestTheVariableMustNameAFile(t *testing.T) {
	content := fakegoogle.New(time.Hour).User(ann).JSON()
	for value, want := range map[string]string{
		filepath.Join(t.TempDir(), "missing.json"): "missing.json",
		t.TempDir():     "cannot read the credentials file",
		string(content): "not its content",
		base64.URLEncoding.EncodeToString(content): "not its content",
	} {
		t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", value)
		_, err := google.NewCredential(google.Config{})
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "GOOGLE_APPLICATION_CREDENTIALS")
		assert.NotContains(t, err.Error(), fakegoogle.Marker)
	}
}

func TestAPipeIsReadOnce(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there is no /dev/fd")
	}
	inVirtualTime(t, func(w world) {
		out, in, err := os.Pipe()
		require.NoError(w.T, err)
		defer out.Close()
		_, err = in.Write(w.User(ann).JSON())
		require.NoError(w.T, err)
		require.NoError(w.T, in.Close())
		w.worksAs(ann, w.credential(google.Config{CredentialsFile: fmt.Sprint("/dev/fd/", out.Fd())}), 2*time.Hour)
	})
}

func FuzzCredentialsFile(f *testing.F) {
	cloud := fakegoogle.New(time.Hour)
	for _, file := range []fakegoogle.File{cloud.Key(robot), cloud.Federation("a"), cloud.WorkforceUser(ann), cloud.Impersonation(cloud.User(ann), robot)} {
		f.Add(file.JSON())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		credential, err := google.NewCredential(google.Config{CredentialsJSON: append([]byte{}, data...)}) // which makes no request
		if err == nil {
			require.NoError(t, credential.Close())
			return
		}
		assert.ErrorContains(t, err, "CredentialsJSON")
		assert.False(t, strings.Contains(err.Error(), fakegoogle.Marker), err)
	})
}
