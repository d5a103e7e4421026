// Package recipes holds the snippets of docs/recipes.md, and tests each with the real client that it is for.
package recipes
