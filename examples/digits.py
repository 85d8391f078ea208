"""Read handwritten digits with a network that is written as in Keras.

    python examples/digits.py            # scikit-learn's 8 x 8 digits (Alpaydin and Kaynak, 1998)
    python examples/digits.py mnist.npz  # MNIST (LeCun, Cortes and Burges)

mnist.npz is the file that keras.datasets.mnist downloads.
"""

import sys

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from schuss import nn, plots

if len(sys.argv) > 1:
    with np.load(sys.argv[1]) as mnist:
        x, x_test = (mnist[name].astype("float32") / 255 for name in ("x_train", "x_test"))
        y, y_test = mnist["y_train"], mnist["y_test"]
else:
    small = load_digits()
    x, x_test, y, y_test = train_test_split(small.images / 16, small.target, random_state=0)

cut = len(x) * 4 // 5
training = nn.Dataset.from_tensor_slices((x[:cut], y[:cut])).shuffle(10_000).batch(128)
validation = nn.Dataset.from_tensor_slices((x[cut:], y[cut:])).batch(128)

net = nn.Sequential(
    [
        nn.Flatten(),
        nn.Dense(512, activation="relu"),
        nn.Dense(128, activation="relu"),
        nn.Dropout(0.1),
        nn.Dense(10, activation="softmax"),
    ],
    seed=0,
)
net.compile(optimizer="adam", loss="sparse_categorical_crossentropy", metrics=["accuracy"])
history = net.fit(training, validation_data=validation, epochs=20)

loss, accuracy = net.evaluate(x_test, y_test)
print(f"Test accuracy: {accuracy:.4f}")
plots.loss_curves(history, metric="accuracy").figure.savefig("digits_accuracy.png")
plots.confusion_matrix(net, x_test, y_test).figure.savefig("digits_confusion.png")
plots.images(x_test, y_test, model=net, mistakes=True).figure.savefig("digits_mistakes.png")
