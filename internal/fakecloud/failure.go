package fakecloud

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// A Failure is an error answer from the token endpoint.
type Failure struct {
	Status      int           // HTTP status
	Error       string        // the OAuth error code
	AADSTS      int           // Entra's own number
	Description string        // what follows the number
	RetryAfter  time.Duration // no header if zero
}

func badRequest(code string, aadsts int, description string) *Failure {
	return &Failure{Status: http.StatusBadRequest, Error: code, AADSTS: aadsts, Description: description}
}

func badClient(aadsts int, description string) *Failure {
	return &Failure{Status: http.StatusUnauthorized, Error: "invalid_client", AADSTS: aadsts, Description: description}
}

var (
	unavailable = &Failure{
		Status: http.StatusServiceUnavailable, Error: "temporarily_unavailable",
		AADSTS: 90033, Description: "A transient error has occurred. Please try again.",
	}
	unsupportedGrant    = badRequest("unsupported_grant_type", 70003, "The app requested an unsupported grant type.")
	unknownClient       = badRequest("unauthorized_client", 700016, "Application with this identifier was not found in the directory.")
	wrongPassword       = badRequest("invalid_grant", 50126, "Error validating credentials due to invalid username or password.")
	unknownRefreshToken = badRequest("invalid_grant", 9002313, "Invalid request. Request is malformed or invalid.")
	wrongSecret         = badClient(7000215, "Invalid client secret provided.")
	unknownCertificate  = badClient(700027, "Client assertion contains an invalid signature.")
	unknownAssertion    = badClient(700213, "No matching federated identity record found for presented assertion subject.")
	staleAssertion      = badClient(700024, "Client assertion is not within its valid time range.")
)

// endings says how each kind of login ends.
var endings = map[Grant]*Failure{
	GrantSecret:      badClient(7000222, "The provided client secret keys for app '"+ClientID+"' are expired."),
	GrantCertificate: badClient(700027, "Client assertion contains an invalid signature. [Reason - The key used is expired.]"),
	GrantAssertion:   unknownAssertion,
	GrantPassword:    badRequest("invalid_grant", 50055, "The password is expired."),
	GrantRefresh:     badRequest("invalid_grant", 700082, "The refresh token has expired due to inactivity."),
}

func (f *Failure) write(w http.ResponseWriter) {
	const traceID = "55555555-5555-4555-8555-555555555555"
	if f.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(seconds(f.RetryAfter)))
	}
	timestamp := time.Now().UTC().Format("2006-01-02 15:04:05Z")
	writeJSON(w, f.Status, struct {
		Error       string `json:"error"`
		Description string `json:"error_description"`
		Codes       []int  `json:"error_codes"`
		Timestamp   string `json:"timestamp"`
		Trace       string `json:"trace_id"`
		Correlation string `json:"correlation_id"`
	}{
		f.Error,
		fmt.Sprintf("AADSTS%d: %s Trace ID: %s Correlation ID: %[3]s Timestamp: %s", f.AADSTS, f.Description, traceID, timestamp),
		[]int{f.AADSTS}, timestamp, traceID, traceID,
	})
}

func seconds(d time.Duration) int { return int(d / time.Second) }
