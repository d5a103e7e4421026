// Package repocheck holds the tests of the repository as a whole: its public
// API, what each package links, its manuals, and whether its other tests
// notice a broken promise.
package repocheck
