package tokensource

import "fmt"

// Format prints the Renewer's name, whatever the verb.
func (r *Renewer[T]) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "Renewer{%s}", r.machine.name)
}

// Format prints no key and no token, whatever the verb.
func (g *Group[K, T]) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "Group{}") }
