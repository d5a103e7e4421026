package redact

import (
	"strings"
	"sync"

	"github.com/credfresh/credfresh/internal/pattern"
)

var (
	secretName = pattern.Lazy(`(?i)^[\w-]*(?:secret|token|password|key)$`)
	longWord   = pattern.Lazy(`[\w~+/-]{8,}(?:\.[\w~+/-]+)*`)
	entraCode  = pattern.Lazy(`(?i)^AADSTS\d{1,9}$`)
)

// Stderr masks what a command wrote to standard error. A script that traces
// itself echoes there both its output and the secrets that it was given.
func Stderr(stderr, stdout string, envAndArgs []string) string {
	return echoesOf(stdout)(Text(stderr, secretsIn(envAndArgs)...))
}

// ParseError is like [Error] for the error of code that read a command's
// output, and may quote it. What it has to mask it also cuts to limit bytes.
func ParseError(err error, stdout string, limit int) error {
	maskEchoes := echoesOf(stdout)
	return masker{
		mask:    func(text string) string { return maskEchoes(maskStart(text, nil)) },
		shorten: func(text string) string { return Head(text, limit) },
	}.error(err)
}

// echoesOf returns a function that masks each word that stands in stdout too
// and could be a secret: one that has a digit or is longer than a field's name.
func echoesOf(stdout string) func(text string) string {
	secret := sync.OnceValue(func() map[string]bool {
		words := map[string]bool{}
		for _, word := range longWord().FindAllString(stdout, -1) {
			words[word] = len(word) >= 20 || strings.ContainsAny(word, "0123456789")
		}
		return words
	})
	return func(text string) string {
		return longWord().ReplaceAllStringFunc(text, func(word string) string {
			if secret()[word] && !entraCode().MatchString(word) {
				return Mask
			}
			return word
		})
	}
}

// secretsIn returns the values of the variables and flags whose names say that
// they are secret.
func secretsIn(envAndArgs []string) []string {
	var secrets []string
	for i, entry := range envAndArgs {
		switch name, value, joined := strings.Cut(entry, "="); {
		case !secretName().MatchString(name):
		case joined:
			secrets = append(secrets, value)
		case strings.HasPrefix(name, "-") && i+1 < len(envAndArgs):
			secrets = append(secrets, envAndArgs[i+1])
		}
	}
	return secrets
}
