package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/azlogin"
)

// A stage is a fake cloud and one way of logging in to it.
type stage struct {
	block string   // of the provider
	env   []string // of OpenTofu
	id    string   // that the database gets
	cause string   // that the issuer gives once the login has ended
	hint  string   // part of what the person is then told to do

	endLogin, logIn func()
	issued          func() []time.Time // when each token was
	attempts        func() int         // at getting one
	refusals        func() int
	exists          func() bool
}

// Each login gives tokens of at least lifetime, and a create that takes so many of them.
var logins = map[string]func(t *testing.T, lifetime time.Duration, lifetimes float64) stage{
	"azure secret": azureSecret, "azure cli": azureCLI, "aws web identity": awsWebIdentity,
}

const webIdentityToken = "web-identity-token-of-the-job"

func scale(d time.Duration, n float64) time.Duration { return time.Duration(float64(d) * n) }

func newAzure(lifetime, createTime time.Duration) *fakecloud.Cloud {
	return fakecloud.New(fakecloud.Options{Lifetime: lifetime, OperationTime: createTime, PollInterval: 250 * time.Millisecond})
}

func azureSecret(t *testing.T, lifetime time.Duration, lifetimes float64) stage {
	cloud := newAzure(lifetime, scale(lifetime, lifetimes))
	server := cloud.ListenTLS()
	t.Cleanup(server.Close)
	s := azureStage(cloud, server, fmt.Sprintf("client_id = %q\nclient_secret = %q", fakecloud.ClientID, fakecloud.ClientSecret))
	s.env = interop.Env(t, "ARM_TENANT_ID="+fakecloud.TenantID, "SSL_CERT_FILE="+write(t, "ca.pem", string(server.CertificatePEM())))
	s.cause, s.hint = "AADSTS7000222", "secret"
	return s
}

func azureCLI(t *testing.T, lifetime time.Duration, lifetimes float64) stage {
	// A fetch is overdue after a quarter of the lifetime, and az takes seconds on a busy machine.
	lifetime = max(lifetime, 20*time.Second)
	cloud := newAzure(lifetime, scale(lifetime, lifetimes))
	session := azlogin.User(t, cloud)
	s := azureStage(cloud, session.Server, "")
	s.env, s.cause, s.hint = session.Env, "AADSTS700082", "az login"
	s.logIn = func() {
		cloud.Issuer.Restore()
		session.LogIn(t)
	}
	return s
}

func azureStage(cloud *fakecloud.Cloud, server *fakecloud.Server, login string) stage {
	return stage{
		block:    fmt.Sprintf("azure {\nendpoint = %q\nsubscription_id = %q\n%s\n}", server.URL, fakecloud.SubscriptionID, login),
		id:       fakecloud.ResourceID,
		endLogin: cloud.Issuer.EndLogin,
		logIn:    cloud.Issuer.Restore,
		refusals: cloud.ARM.Refusals,
		attempts: func() int { return len(cloud.Issuer.Requests()) },
		exists:   func() bool { return len(cloud.ARM.Resources()) > 0 },
		issued: func() (times []time.Time) {
			for _, r := range cloud.Issuer.Requests() {
				if r.Status == http.StatusOK {
					times = append(times, r.Time)
				}
			}
			return times
		},
	}
}

func awsWebIdentity(t *testing.T, lifetime time.Duration, lifetimes float64) stage {
	cloud := fakeaws.New()
	cloud.SetLifetime(lifetime)
	server := cloud.Listen()
	t.Cleanup(server.Close)
	return stage{
		block: fmt.Sprintf("aws {\nendpoint = %q\nregion = %q\n}", server.URL, fakeaws.Region),
		env: interop.Env(t, "AWS_ENDPOINT_URL_STS="+server.URL, "AWS_ROLE_ARN=arn:aws:iam::"+fakeaws.Account+":role/deploy",
			"AWS_WEB_IDENTITY_TOKEN_FILE="+write(t, "token", webIdentityToken)),
		id: "slow", cause: "ExpiredTokenException", hint: "token",
		endLogin: cloud.EndLogin,
		logIn:    cloud.Login,
		exists:   serveTable(cloud, scale(lifetime, lifetimes)),
		attempts: func() int { return len(cloud.Requests("AssumeRoleWithWebIdentity")) },
		refusals: func() (n int) {
			for _, r := range cloud.Requests("") {
				if r.AccessKeyID != "" && strings.HasPrefix(r.Code, "Expired") {
					n++
				}
			}
			return n
		},
		issued: func() (times []time.Time) {
			for _, r := range cloud.Requests("AssumeRoleWithWebIdentity") {
				if r.Code == "" {
					times = append(times, r.Time)
				}
			}
			return times
		},
	}
}

// serveTable gives cloud one DynamoDB table that is slow to create.
func serveTable(cloud *fakeaws.Cloud, createTime time.Duration) (exists func() bool) {
	var ready atomic.Pointer[time.Time]
	cloud.Handle("CreateTable", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { ready.Store(new(time.Now().Add(createTime))) }))
	cloud.Handle("DeleteTable", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { ready.Store(nil) }))
	cloud.Handle("DescribeTable", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch at := ready.Load(); {
		case at == nil:
			http.Error(w, `{"__type":"ResourceNotFoundException"}`, http.StatusBadRequest)
		case time.Now().Before(*at):
			fmt.Fprint(w, `{"Table":{"TableStatus":"CREATING"}}`)
		default:
			fmt.Fprint(w, `{"Table":{"TableStatus":"ACTIVE"}}`)
		}
	}))
	return func() bool { return ready.Load() != nil }
}
