def mse_loss(found, target):
    difference = found - target
    return (difference * difference).mean()
