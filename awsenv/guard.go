package awsenv

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/smithy-go/middleware"

	"github.com/karp-preflight/karp-preflight/internal/awserr"
	"github.com/karp-preflight/karp-preflight/internal/readonly"
)

// addGuard refuses every call that is not a listed read, and classifies the errors of the rest.
func addGuard(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("ReadOnlyGuard", func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (out middleware.InitializeOutput, metadata middleware.Metadata, err error) {
		action := actionOf(ctx)
		if !harmless(action, in.Parameters) {
			return out, metadata, fmt.Errorf("karp-preflight only reads, and refuses this call of %s", action)
		}
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if out, metadata, err = next.HandleInitialize(ctx, in); err != nil {
			return out, metadata, awserr.Classify(action, awsmiddleware.GetRegion(ctx), err)
		}
		return out, metadata, nil
	}), middleware.Before)
}

// actionOf names the call as IAM does.
func actionOf(ctx context.Context) string {
	service := strings.ToLower(strings.ReplaceAll(middleware.GetServiceID(ctx), " ", ""))
	if service == "eventbridge" {
		service = "events"
	}
	return service + ":" + middleware.GetOperationName(ctx)
}

func harmless(action string, input any) bool {
	use, listed := readonly.Lookup(action)
	if !listed {
		return false
	}
	switch in := input.(type) {
	case *ec2.RunInstancesInput:
		return aws.ToBool(in.DryRun)
	case *ec2.CreateFleetInput:
		return aws.ToBool(in.DryRun)
	case *ec2.CreateLaunchTemplateInput:
		return aws.ToBool(in.DryRun)
	case *ssm.GetParameterInput:
		// A Secrets Manager reference would return a secret.
		return !aws.ToBool(in.WithDecryption) && !strings.Contains(aws.ToString(in.Name), "/aws/reference/secretsmanager/")
	case *kms.DescribeKeyInput:
		// Describing an AWS managed alias that was never used creates its key.
		return !strings.Contains(aws.ToString(in.KeyId), "alias/aws/")
	default:
		return use != readonly.DryRun
	}
}
