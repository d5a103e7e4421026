package cloud

import (
	"encoding/base64"
	"fmt"
	"strings"
	"time"
)

const jwtSize = 1024

// jwt returns a token of jwtSize bytes, whose signature is filler.
func jwt(id string, issued, expiry time.Time) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"jti":%q,"iat":%d,"exp":%d}`, id, issued.Unix(), expiry.Unix())
	signed := encode([]byte(`{"alg":"RS256"}`)) + "." + encode(claims) + "."
	return signed + strings.Repeat("A", jwtSize-len(signed))
}
