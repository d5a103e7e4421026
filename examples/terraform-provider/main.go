// Terraform-provider is a small provider whose one resource takes longer to
// create than a token lives. It shows provider authors how to use credfresh
// on Azure and on AWS; docs/providers.md walks through it.
//
// Its tests apply it to fake clouds with the real OpenTofu:
//
//	go test -v .
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
)

func main() {
	newProvider := func() provider.Provider { return exampleProvider{} }
	err := providerserver.Serve(context.Background(), newProvider, providerserver.ServeOpts{Address: "example.test/credfresh/example"})
	if err != nil {
		log.Fatal(err)
	}
}
