package cli

import (
	"strings"

	"github.com/credfresh/credfresh/internal/aadsts"
	"github.com/credfresh/credfresh/internal/redact"
)

// A diagnosis is what a command's words amount to. The zero value is a failure
// that is not recognized, which is transient.
type diagnosis struct {
	symptom
	entra aadsts.Diagnosis
	quote string // the words that show it, ready to append to a message
}

func (d diagnosis) recognized() bool { return d.pattern != nil || d.entra.Meaning != aadsts.Unknown }

var entraClasses = map[aadsts.Meaning]class{
	aadsts.Transient:        transient,
	aadsts.Throttled:        throttled,
	aadsts.LoginEnded:       ended,
	aadsts.SecretEnded:      ended,
	aadsts.CertificateEnded: ended,
	aadsts.AssertionEnded:   ended,
	aadsts.Misconfigured:    misconfigured,
}

var (
	aadstsNumber = says(`AADSTS\d{1,9}\b`)
	entraWords   = says(`AADSTS\d{1,9}\b|\bStatus_\w`) // the second is from Windows' broker
)

// diagnose reads standard error, and then standard output, where some commands
// report failure. stdoutComplains says that there is reason to think this one
// does, rather than being the wrong command, so that everyday words count.
func diagnose(out output, stdoutComplains bool) diagnosis {
	stderr := stockAdvice().ReplaceAllString(out.stderr, "")
	stdout := strings.Join(lines(out.stdout[:min(len(out.stdout), keptStderr)]), "\n")
	stdout = stockAdvice().ReplaceAllString(stdout, "")

	found, at := search(stderr, symptoms)
	if !found.recognized() {
		found, _ = search(stdout, symptoms)
	}
	if !found.recognized() {
		found, at = search(stderr, likelySymptoms)
	}
	if !found.recognized() && stdoutComplains {
		found, _ = search(stdout, likelySymptoms)
	}

	if number := aadstsNumber().FindStringIndex(stderr); number != nil {
		at = number
	}
	if at != nil {
		found.quote = lineAround(stderr, at[0])
	} else { // of stdout, only an error's number may be quoted
		found.quote = strings.TrimSpace(aadstsNumber().FindString(stdout) + " " + redact.Tail(out.stderr, maxQuote))
	}
	if found.quote != "" {
		found.quote = ": " + found.quote
	}
	return found
}

// search returns what Entra says in text, or else the first of candidates that
// it shows, and where.
func search(text string, candidates []symptom) (found diagnosis, at []int) {
	if found.entra = aadsts.Diagnose(text); found.recognized() {
		found.class = entraClasses[found.entra.Meaning]
		return found, entraWords().FindStringIndex(text)
	}
	for _, s := range candidates {
		if at = s.pattern().FindStringIndex(text); at != nil {
			return diagnosis{symptom: s}, at
		}
	}
	return diagnosis{}, nil
}

// lineAround quotes the line of text that holds the byte at i.
func lineAround(text string, i int) string {
	start := max(strings.LastIndexByte(text[:i], '\n')+1, i-maxQuote/2)
	line, _, _ := strings.Cut(text[start:], "\n")
	return strings.TrimSuffix(redact.Head(strings.TrimPrefix(line, "ERROR: "), maxQuote), ".")
}
