package realtime

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"strings"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

const signingService, signingRegion = "es", "us-east-1"

// SigningTransport races [aws.Transport] against the SDK's signer with fixed
// keys, on a search with a body of 1 KiB and nothing beneath them.
func SigningTransport(length time.Duration) (Duel, error) {
	req, err := http.NewRequest(http.MethodPost, "https://search.test/logs/_search?size=10", strings.NewReader(strings.Repeat("x", 1<<10)))
	if err != nil {
		return Duel{}, err
	}
	req.Header.Set("Content-Type", "application/json")

	keys := awssdk.Credentials{AccessKeyID: "ASIA" + strings.Repeat("A", 16), SecretAccessKey: strings.Repeat("s", 40), SessionToken: strings.Repeat("t", 800)}
	renewer := tokensource.New(tokensource.Func[aws.Keys](func(context.Context) (tokensource.Token[aws.Keys], error) {
		return tokensource.Token[aws.Keys]{
			Value:  aws.Keys{AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken},
			Expiry: time.Now().Add(time.Hour),
		}, nil
	}))
	defer renewer.Close()
	base := sink{&http.Response{StatusCode: http.StatusOK, Body: http.NoBody}}
	return duel(length, shortTurn,
		sending("`aws.Transport`", req, &aws.Transport{Renewer: renewer, Service: signingService, Region: signingRegion, Base: base}),
		sending("the SDK's signer", req, bareSigner{v4.NewSigner(), keys, base}),
		sending("control", req, bareSigner{v4.NewSigner(), keys, base}))
}

// A bareSigner does the least that a signing RoundTripper can: it copies the
// request, hashes the body and signs.
type bareSigner struct {
	signer *v4.Signer
	keys   awssdk.Credentials
	base   http.RoundTripper
}

func (b bareSigner) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := req.GetBody()
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, body); err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	if err := b.signer.SignHTTP(req.Context(), b.keys, req, hex.EncodeToString(hash.Sum(nil)), signingService, signingRegion, time.Now()); err != nil {
		return nil, err
	}
	return b.base.RoundTrip(req)
}
