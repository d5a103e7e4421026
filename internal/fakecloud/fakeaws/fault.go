package fakeaws

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
)

// A Fault is an error reply, which is sent in the protocol of the service that was asked.
type Fault struct {
	Status  int
	Code    string
	Message string
	Header  http.Header // optional; replaces the reply's own headers of the same names
}

func fault(status int, code, message string) Fault {
	return Fault{Status: status, Code: code, Message: message}
}

// A dialect is how one service words the three ways in which keys fail.
type dialect struct{ expired, unknown, skewed Fault }

var dialects = map[string]dialect{
	"sts": {
		fault(403, "ExpiredToken", "The security token included in the request is expired"),
		fault(403, "InvalidClientTokenId", "The security token included in the request is invalid"),
		fault(403, "SignatureDoesNotMatch", "Signature expired"),
	},
	"s3": {
		fault(400, "ExpiredToken", "The provided token has expired."),
		fault(403, "InvalidAccessKeyId", "No such access key."),
		fault(403, "RequestTimeTooSkewed", "The request's time is too far from the server's."),
	},
	"ec2": {
		fault(400, "RequestExpired", "Request has expired."),
		fault(401, "AuthFailure", "The credentials could not be validated."),
		fault(400, "RequestExpired", "Request has expired."),
	},
	"sqs": {
		fault(403, "ExpiredToken", "The security token included in the request is expired"),
		fault(403, "InvalidClientTokenId", "The security token included in the request is invalid"),
		fault(403, "SignatureDoesNotMatch", "Signature expired"),
	},
	"ecr": {
		fault(400, "ExpiredTokenException", "The security token included in the request is expired"),
		fault(400, "UnrecognizedClientException", "The security token included in the request is invalid"),
		fault(400, "InvalidSignatureException", "Signature expired"),
	},
	"dynamodb": {
		fault(400, "ExpiredTokenException", "The security token included in the request is expired"),
		fault(400, "UnrecognizedClientException", "The security token included in the request is invalid"),
		fault(400, "InvalidSignatureException", "Signature expired"),
	},
}

// fail sends f.
func (x *exchange) fail(f Fault) {
	x.Code = f.Code
	for name, values := range f.Header {
		x.w.Header()[name] = values
	}
	detail := fmt.Sprintf("<Code>%s</Code><Message>%s</Message>", f.Code, html.EscapeString(f.Message))
	switch x.service {
	case "sts":
		x.xml(f.Status, "<ErrorResponse><Error><Type>Sender</Type>"+detail+"</Error></ErrorResponse>")
	case "ec2":
		x.xml(f.Status, "<Response><Errors><Error>"+detail+"</Error></Errors></Response>")
	case "s3": // which echoes the session token
		x.xml(f.Status, "<Error>"+detail+"<Token-0>"+html.EscapeString(x.r.Header.Get("X-Amz-Security-Token"))+"</Token-0></Error>")
	default:
		x.w.Header().Set("X-Amzn-Errortype", f.Code)
		body, _ := json.Marshal(map[string]string{"code": f.Code, "message": f.Message})
		x.json(f.Status, string(body))
	}
}

func (x *exchange) xml(status int, body string)  { x.send(status, "text/xml", body) }
func (x *exchange) json(status int, body string) { x.send(status, "application/json", body) }

func (x *exchange) send(status int, contentType, body string) {
	x.w.Header().Set("Content-Type", contentType)
	x.w.WriteHeader(status)
	_, _ = x.w.Write([]byte(body)) // the client may have gone
}
