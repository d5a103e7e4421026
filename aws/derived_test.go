package aws_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"log"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

// keysThatLast returns a Renewer of keys that are new at each fetch.
func keysThatLast(lifetime time.Duration) *tokensource.Renewer[aws.Keys] {
	fetches := 0
	return tokensource.New(tokensource.Func[aws.Keys](func(context.Context) (tokensource.Token[aws.Keys], error) {
		fetches++
		keys := aws.Keys{AccessKeyID: fmt.Sprint("ASIAEXAMPLE", fetches), SecretAccessKey: "example", SessionToken: "example"}
		return tokensource.Token[aws.Keys]{Value: keys, Expiry: time.Now().Add(lifetime)}, nil
	}))
}

func eksURL(t *testing.T, token string) *url.URL {
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, "k8s-aws-v1."))
	require.NoError(t, err)
	u, err := url.Parse(string(text))
	require.NoError(t, err)
	return u
}

func TestSignedTokenOutlivesNeitherItsLimitNorItsKeys(t *testing.T) {
	for keysLast, want := range map[time.Duration][2]time.Duration{
		time.Hour:       {15 * time.Minute, 14 * time.Minute},
		2 * time.Minute: {2 * time.Minute, 2 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			keys := keysThatLast(keysLast)
			for i, source := range []tokensource.Source[string]{aws.RDSToken(keys, "db.test:5432", "eu-west-1", "app"), aws.EKSToken(keys, "eu-west-1", "prod")} {
				token, err := tokensource.New(source).Token(t.Context())
				require.NoError(t, err)
				assert.Equal(t, want[i], time.Until(token.Expiry))
			}
		})
	}
}

func TestRefusedPasswordIsSignedAgainWithNewKeys(t *testing.T) {
	passwords := tokensource.New(aws.RDSToken(keysThatLast(time.Hour), "db.test:5432", "eu-west-1", "app"))
	first, err := passwords.Token(t.Context())
	require.NoError(t, err)
	second, err := passwords.Replace(t.Context(), first)
	require.NoError(t, err)
	assert.Contains(t, second.Value, "ASIAEXAMPLE2")
}

func TestRDSTokenForgivesTypingAndRefusesWhatIsNoEndpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := keysThatLast(time.Hour)
		clean, err := aws.RDSToken(keys, "db.test:5432", "eu-west-1", "a&b=c").Token(t.Context())
		require.NoError(t, err)
		assert.Contains(t, clean.Value, "DBUser=a%26b%3Dc&")
		assert.Regexp(t, `^db\.test:5432/\?Action=connect&`, clean.Value, "as the aws CLI writes it")
		typed, err := aws.RDSToken(keys, " https://db.test:5432/\r\n", " EU-West-1 ", "a&b=c").Token(t.Context())
		require.NoError(t, err)
		assert.Equal(t, clean.Value, typed.Value)

		for _, endpoint := range []string{"", "db.test", "db.test:pg", "postgres://app:hunter2@db.test:5432", "app@db.test:5432"} {
			_, err := tokensource.New(aws.RDSToken(keys, endpoint, "eu-west-1", "app")).Token(t.Context())
			assert.True(t, tokensource.IsFatal(err))
			assert.ErrorContains(t, err, "HOST:PORT")
			assert.NotContains(t, err.Error(), "hunter2")
		}
	})
}

func TestEKSTokenNamesTheRegionsOwnSTS(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
	t.Setenv("AWS_ENDPOINT_URL_STS", "http://127.0.0.1:1")
	for region, host := range map[string]string{
		"us-east-1":     "sts.us-east-1.amazonaws.com",
		"cn-north-1":    "sts.cn-north-1.amazonaws.com.cn",
		"us-gov-west-1": "sts.us-gov-west-1.amazonaws.com",
	} {
		token, err := aws.EKSToken(keysThatLast(time.Hour), region, "prod").Token(t.Context())
		require.NoError(t, err)
		u := eksURL(t, token.Value)
		assert.Equal(t, host, u.Host)
		assert.Equal(t, "60", u.Query().Get("X-Amz-Expires"))
		assert.Equal(t, "host;x-k8s-aws-id", u.Query().Get("X-Amz-SignedHeaders"))
	}
}

func ExampleRDSToken() {
	keys := keysThatLast(time.Hour) // or tokensource.New(aws.Default())
	passwords := tokensource.New(aws.RDSToken(keys, "db.example.test:5432", "eu-west-1", "app"))

	password, err := passwords.Token(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(password.Expiry.Sub(password.IssuedAt))
	// Output: 15m0s
}

func ExampleEKSToken() {
	keys := keysThatLast(10 * time.Minute) // or tokensource.New(aws.Default())
	token, err := tokensource.New(aws.EKSToken(keys, "eu-west-1", "prod")).Token(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(token.Value[:len("k8s-aws-v1.")], time.Until(token.Expiry).Round(time.Minute))
	// Output: k8s-aws-v1. 10m0s
}
