// Terraform-provider is a small provider whose one resource takes longer to
// create than a token lives. It shows provider authors how to use credfresh
// with terraform-plugin-framework, on Azure and on AWS. See docs/providers.md.
//
// The resource, example_database, has a name. It is a DynamoDB table on AWS, and
// on Azure a SQL managed instance with only a location, which the real service
// would refuse. Delete does not wind down, since an unfinished delete leaves the
// ID in the state. The provider takes exactly one of two blocks:
//
//   - azure: endpoint, subscription_id, tenant_id, client_id and client_secret.
//     The rest comes from the ARM_ and AZURE_ variables, or else az.
//   - aws: endpoint, region and profile. The rest comes from the AWS_ variables
//     and the shared files.
//
// endpoint is required, so that nothing is created on a real cloud by accident. On
// AWS it does not cover the fetching of keys: role and web identity requests go to
// the real STS unless AWS_ENDPOINT_URL_STS is set.
//
// The tests apply it to fake clouds, and need tofu and az on the PATH:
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
