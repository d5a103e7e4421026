// Package xoauth2 serves code that was written for x/oauth2's error. It is apart
// from package issuer so that a program for AWS or Azure does not link x/oauth2.
package xoauth2

import (
	"net/http"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/internal/issuer"
)

// RetrieveError is a Cause for an [issuer.Client]. The error has no body and no header.
func RetrieveError(e *issuer.Error) error {
	resp := &http.Response{StatusCode: e.Status, Status: e.StatusLine(), Header: http.Header{}, Body: http.NoBody}
	return &oauth2.RetrieveError{ErrorCode: e.Code, ErrorDescription: e.Reason, Response: resp}
}
