// Package aadsts knows what the numbers in Microsoft Entra's errors mean.
//
// Microsoft may change them, so an OAuth error code outranks them where there
// is one.
package aadsts

import (
	"regexp"
	"strconv"
)

// A Meaning is what a number says about a login.
type Meaning int

// The meanings.
const (
	Unknown        Meaning = iota
	Passing                // try again
	Throttled              // try again, after a pause
	LoginEnded             // a person must log in again
	SecretEnded            // the client secret has expired
	AssertionEnded         // the OIDC token has expired
	Misconfigured          // the request or the application is wrong
)

// Of returns the meaning of number.
func Of(number int) Meaning {
	switch number {
	case 50033, 50087, 40010, 70012, 90006, 90012, 90024, 90033, 90090:
		return Passing
	case 90055, 50196:
		return Throttled
	case 70008, 700082, 700084, 70043, 50173, 50132, 50133, 50055, 50058,
		50072, 50074, 50076, 50078, 50079, 50085, 50089, 50097, 50126, 50158:
		return LoginEnded
	case 7000222:
		return SecretEnded
	case 700024, 500133:
		return AssertionEnded
	case 7000215, 700016, 700027, 700213, 70021, 70011, 1002012, 500011, 50001, 50020, 90002,
		900023, 50057, 50053, 50105, 90094, 53003, 65001, 65002:
		return Misconfigured
	default:
		return Unknown
	}
}

var pattern = regexp.MustCompile(`AADSTS(\d{1,9})\b`)

// In returns the first number in text, or 0.
func In(text string) int {
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(match[1]) // nine digits always fit
	return number
}
