package main

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamodbtypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

var awsBlock = schema.SingleNestedBlock{
	Description: "Keys, and settings left out, come from the AWS_ variables and the shared files.",
	Attributes: map[string]schema.Attribute{
		"endpoint": schema.StringAttribute{Optional: true, Description: "The URL of DynamoDB and of the login check. Required."},
		"region":   schema.StringAttribute{Optional: true},
		"profile":  schema.StringAttribute{Optional: true},
	},
}

type awsModel struct {
	Endpoint types.String `tfsdk:"endpoint"`
	Region   types.String `tfsdk:"region"`
	Profile  types.String `tfsdk:"profile"`
}

// awsService keeps databases as DynamoDB tables, whose IDs are their names.
type awsService struct {
	*tokensource.Renewer[aws.Keys]
	client *dynamodb.Client
}

func connectAWS(ctx context.Context, block awsModel, options ...tokensource.Option) (service, error) {
	endpoint, err := parseEndpoint(block.Endpoint)
	if err != nil {
		return nil, err
	}
	settings := []func(*config.LoadOptions) error{
		config.WithBaseEndpoint(endpoint), // not for the fetching of keys, which follows AWS_ENDPOINT_URL_STS
		config.WithRegion(text(block.Region)),
		config.WithSharedConfigProfile(text(block.Profile)),
	}
	cfg, err := config.LoadDefaultConfig(ctx, settings...)
	if err != nil {
		return nil, err
	}
	renewer := tokensource.New(aws.Default(settings...), options...)
	aws.Configure(&cfg, renewer)

	// Keys in a file or a variable look fine until AWS sees them.
	if _, err := aws.CallerIdentity(ctx, cfg); err != nil {
		return nil, err
	}
	return awsService{renewer, dynamodb.NewFromConfig(cfg)}, nil
}

func (s awsService) start(ctx context.Context, name string) (string, func(context.Context) error, error) {
	_, err := s.client.CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName:            &name,
		BillingMode:          dynamodbtypes.BillingModePayPerRequest,
		AttributeDefinitions: []dynamodbtypes.AttributeDefinition{{AttributeName: new("id"), AttributeType: dynamodbtypes.ScalarAttributeTypeS}},
		KeySchema:            []dynamodbtypes.KeySchemaElement{{AttributeName: new("id"), KeyType: dynamodbtypes.KeyTypeHash}},
	})
	if err != nil {
		return "", nil, err
	}
	waiter := dynamodb.NewTableExistsWaiter(s.client, func(o *dynamodb.TableExistsWaiterOptions) {
		o.MinDelay, o.MaxDelay = time.Second, 2*time.Second
	})
	return name, func(ctx context.Context) error {
		return waiter.Wait(ctx, &dynamodb.DescribeTableInput{TableName: &name}, 6*time.Hour)
	}, nil
}

func (s awsService) exists(ctx context.Context, id string) (bool, error) {
	_, err := s.client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &id})
	if errors.As(err, new(*dynamodbtypes.ResourceNotFoundException)) {
		return false, nil
	}
	return err == nil, err
}

func (s awsService) delete(ctx context.Context, id string) error {
	_, err := s.client.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: &id})
	return err
}
