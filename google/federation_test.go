package google_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
	"github.com/credfresh/credfresh/tokensource"
)

func (w world) federatedBy(source fakegoogle.File) *google.Credential {
	return w.from(w.Federation("").With("credential_source", source))
}

func (w world) failsForGood(credential *google.Credential, says string) {
	w.Helper()
	err := w.failure(credential)
	assert.Equal(w.T, "permanent", kindOf(err))
	assert.ErrorContains(w.T, err, says)
}

func TestAnAssertionInJSONIsFoundByItsField(t *testing.T) {
	inVirtualTime(t, func(w world) {
		path := fakegoogle.Write(t, filepath.Join(t.TempDir(), "assertion"), fmt.Appendf(nil, "\ufeff{\"value\": %q}\r\n", fakegoogle.Assertion("workload", time.Hour)))
		named := func(field string) *google.Credential {
			return w.federatedBy(fakegoogle.File{"file": path, "format": fakegoogle.File{"type": "json", "subject_token_field_name": field}})
		}
		w.worksAs("workload", named("value"), 0)
		w.failsForGood(named("id_token"), `has no text in "id_token", which is the "subject_token_field_name"`)
	})
}

func TestAnExecutableGivesItsAssertionOrItsReason(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the programs are shell scripts")
	}
	w := world{t, fakegoogle.New(time.Hour)}
	printing := func(reply string, exit int) *google.Credential {
		path := filepath.Join(t.TempDir(), "program")
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "echo '%s'; exit %d", reply, exit), 0o600))
		return w.federatedBy(fakegoogle.File{"executable": fakegoogle.File{"command": "/bin/sh " + path}})
	}
	works := fmt.Sprintf(`{"version":1,"success":true,"id_token":%q}`, fakegoogle.Assertion("workload", time.Hour))
	t.Setenv("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "")
	w.failsForGood(printing(works, 0), "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=1")

	t.Setenv("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "1")
	w.worksAs("workload", printing(works, 0), 0)
	w.failsForGood(printing(`{"version":1,"success":false,"code":"401","message":"Caller not authorized."}`, 1), "(401) Caller not authorized.")
	w.failsForGood(printing(fakegoogle.Marker, 0), "printed no JSON")
}

func TestASourceOfAssertionsThatCannotWorkIsNamed(t *testing.T) {
	inVirtualTime(t, func(w world) {
		w.failsForGood(w.federatedBy(fakegoogle.File{"certificate": fakegoogle.File{"use_default_certificate_config": true}}), "X.509")

		for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_DEFAULT_REGION"} {
			t.Setenv(name, "")
		}
		t.Setenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2/credentials")
		file := w.Federation("").With("credential_source", fakegoogle.File{
			"environment_id": "aws1", "region_url": "http://127.0.0.1:1/zone", "url": "http://127.0.0.1:1/keys",
			"regional_cred_verification_url": "https://sts.test",
		})
		nobody := transportFunc(func(*http.Request) (*http.Response, error) { return nil, os.ErrDeadlineExceeded })
		w.failsForGood(w.credential(google.Config{CredentialsJSON: file.JSON(), Transport: nobody}), "cannot use a container's")
	})
}

func TestAnImpersonationFilesScopesAreUsedUnlessTheConfigHasSome(t *testing.T) {
	inVirtualTime(t, func(w world) {
		file := w.Impersonation(w.User(ann), robot).With("scopes", []string{readOnly})
		assert.Equal(t, readOnly, w.grant(w.from(file)).Scopes)
		assert.Equal(t, "other", w.grant(w.credential(google.Config{CredentialsJSON: file.JSON(), Scopes: []string{"other"}})).Scopes)
	})
}

func TestAWorkforceLoginIsFollowedOnlyForTheSameUser(t *testing.T) {
	inVirtualTime(t, func(w world) {
		path := w.WorkforceUser(ann).Save(t)
		credential := w.credential(google.Config{CredentialsFile: path})
		w.worksAs(ann, credential, time.Minute)

		w.EndLogins()
		fakegoogle.Write(t, path, w.WorkforceUser(ann).JSON())
		w.worksAs(ann, credential, 2*time.Hour)

		w.EndLogins()
		fakegoogle.Write(t, path, w.WorkforceUser(bob).JSON())
		time.Sleep(2 * time.Hour)
		err := w.failure(credential)
		assert.True(t, tokensource.NeedsLogin(err))
		assert.ErrorContains(t, err, "is for "+bob+" and not "+ann)
	})
}
