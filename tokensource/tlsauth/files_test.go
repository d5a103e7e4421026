package tlsauth_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tlsauth"
)

func newPEM(name string, life time.Duration) (cert, key string) {
	pair := newCertificate(name, time.Now().Add(life))
	der, _ := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

type folder struct {
	*tokensource.Renewer[*tls.Certificate]
	t   *testing.T
	dir string
}

func newFolder(t *testing.T, cert, key string) folder {
	f := folder{t: t, dir: t.TempDir()}
	f.write("tls.crt", cert)
	f.write("tls.key", key)
	f.Renewer = tokensource.New(tlsauth.Files(filepath.Join(f.dir, "tls.crt"), filepath.Join(f.dir, "tls.key")), quiet)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// write leaves out a file with no text.
func (f folder) write(name, text string) {
	if text != "" {
		assert.NoError(f.t, os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
	}
}

// after uses the certificate for d, and returns its name.
func (f folder) after(d time.Duration) string {
	for end := time.Now().Add(d); ; time.Sleep(time.Second) {
		token, err := f.Token(f.t.Context())
		require.NoError(f.t, err)
		require.True(f.t, token.Expiry.Equal(token.Value.Leaf.NotAfter))
		if !time.Now().Before(end) {
			return token.Value.Leaf.Subject.CommonName
		}
	}
}

func TestFilesAreReadAgainAndNeverAsAMismatchedPair(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cert, key := newPEM("first", 24*time.Hour)
		f := newFolder(t, cert, key)
		assert.Equal(t, "first", f.after(time.Hour))

		cert, key = newPEM("second", 24*time.Hour)
		f.write("tls.crt", cert)
		assert.Equal(t, "first", f.after(4*time.Minute))
		assert.ErrorContains(t, f.Status().LastError, "does not match")
		assert.False(t, tokensource.IsFatal(f.Status().LastError))
		f.write("tls.key", key)
		assert.Equal(t, "second", f.after(4*time.Minute))

		cert, key = newPEM("third", time.Hour) // it ends before the one that it replaces
		f.write("tls.crt", cert)
		f.write("tls.key", key)
		assert.Equal(t, "third", f.after(4*time.Minute))
	})
}

func TestShortCertificatesThatAreReplacedLateLoseNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cert, key := newPEM("0", time.Minute)
		f := newFolder(t, cert, key)
		for i, name := range []string{"1", "2", "3"} {
			time.AfterFunc(time.Duration(i+1)*55*time.Second, func() {
				cert, key := newPEM(name, time.Minute)
				f.write("tls.crt", cert)
				f.write("tls.key", key)
			})
		}
		assert.Equal(t, "3", f.after(200*time.Second))
	})
}

func TestFilesThatComeAMomentLateAreWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cert, key := newPEM("late", time.Hour)
		f := newFolder(t, cert, "")
		time.AfterFunc(2*time.Second, func() { f.write("tls.key", key) })
		assert.Equal(t, "late", f.after(0))
	})
}

func TestFilesReadTheSameHoweverTheyWereSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cert, key := newPEM("app", time.Hour)
		for _, saved := range []func(string) string{
			func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
			func(s string) string { return "\xff\xfe" + strings.Join(strings.Split(s, ""), "\x00") + "\x00" },
			func(s string) string { return "  " + strings.ReplaceAll(s, "\n", "\n  ") },
			func(s string) string { return "Bag Attributes\n" + strings.TrimSpace(s) },
			func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
			func(string) string { return key + cert },
		} {
			assert.Equal(t, "app", newFolder(t, saved(cert), saved(key)).after(0))
		}
	})
}

func TestBadFilesAreNamedAndNeverQuoted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cert, key := newPEM("app", time.Hour)
		expired, _ := newPEM("app", -time.Minute)
		for want, files := range map[string][2]string{
			"tls.key":                {cert, ""},
			"may have been switched": {key, cert},
			"is encrypted":           {cert, strings.ReplaceAll(strings.Replace(key, "\nM", "\nA", 1), "PRIVATE", "ENCRYPTED PRIVATE")},
			"its key in PEM":         {cert, key[:60]},
			"renew the certificate":  {expired, key},
		} {
			_, err := newFolder(t, files[0], files[1]).Token(t.Context())
			require.ErrorContains(t, err, want)
			assert.True(t, tokensource.IsFatal(err), err)
			assert.NotContains(t, err.Error(), key[30:60])
		}

		_, err := tokensource.New(tlsauth.Files(cert, key), quiet).Token(t.Context())
		require.ErrorContains(t, err, "as paths")
		assert.NotContains(t, err.Error(), key[30:60])
	})
}

func TestRelativePathsOutlastAChangeOfFolder(t *testing.T) {
	cert, key := newPEM("app", time.Hour)
	t.Chdir(newFolder(t, cert, key).dir)
	files := tlsauth.Files("tls.crt", "tls.key")
	t.Chdir(t.TempDir())
	_, err := files.Token(t.Context())
	assert.NoError(t, err)
}
