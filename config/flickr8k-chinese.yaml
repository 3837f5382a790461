# Flickr8k with the Chinese captions of Flickr8k-CN. docs/languages.md has its scores.
base: flickr8k-ideas.yaml
dataset: flickr8k-cn
data:
  captions: flickr8k/flickr8kzhc.caption.txt
  train_list: flickr8k/Flickr_8k.trainImages.txt
  val_list: flickr8k/Flickr_8k.devImages.txt
  test_list: flickr8k/Flickr_8k.testImages.txt
text: {language: zh}
corpus: {max_words: 16} # as the English run has it

experiments:
  chinese: {base: tuned}
